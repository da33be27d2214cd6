/* The site's mail server and sender. */
#pragma once

#include "base/config.h"
#include "db/task.h"
#include "notify/mime.h"

extern const struct setting mail_settings[];

/* Sends it from the site's address. Fails as smtp_send does. */
MUST_USE bool mail_deliver(struct ctx *c, struct email email);
/* Reaches the site's mail server and signs in, without sending anything. */
MUST_USE bool mail_check(struct ctx *c);

/* True for one bare address, such as name@example.org, that is safe in a header and in SMTP. */
bool mail_address_is_valid(const char *address);
