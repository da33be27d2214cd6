/* Email. A message is a row and a task, so it commits with the change that it tells of and outlives an outage. */
#pragma once

#include "base/config.h"
#include "db/task.h"

extern const struct setting mail_settings[];
extern const struct task_kind send_mail_task;

/* Queues a message, as text and as HTML. */
MUST_USE bool mail_queue_both(struct ctx *c, const char *recipient, const char *subject, const char *body,
                              const char *html);
/* For a task: sends a row of `message` unless it has been sent, and records that. Fails as smtp_send does. */
MUST_USE bool mail_send(struct ctx *c, int64_t message_id);
/* Reaches the site's mail server and signs in, without sending anything. */
MUST_USE bool mail_check(struct ctx *c);

/* True for one bare address, such as name@example.org, that is safe in a header and in SMTP. */
bool mail_address_is_valid(const char *address);
