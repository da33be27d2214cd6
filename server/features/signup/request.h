/* The request for an account. Its details are username, affiliation, group, is_new_group, key_fingerprint and
 * invited_by. */
#pragma once

#include "server/core/requests/requests.h"

extern const struct request_kind access_kind;

/* Adds the person and their pending request, from an application: the details, plus full_name, email, purpose and
 * optionally password_hash and key. Call it in a transaction. */
MUST_USE bool signup_open(struct ctx *c, const json_t *application, struct request_row *request);
