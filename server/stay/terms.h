/* End dates: their reminders, what happens when one comes, and the request to move one. */
#pragma once

#include "base/worker.h"
#include "server/requests/requests.h"

extern struct worker terms_timekeeper;
/* Its details are `until`, `former_end` and, unless it is for the asker's own account, `group`. */
extern const struct request_kind renewal_kind;

/* "31 Dec 2030" */
char *term_day(struct ctx *c, int64_t time);
