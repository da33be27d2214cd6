/* Suspending, resuming and closing accounts, and naming admins. Call each in a transaction.
 * None of them leaves the site without an active admin. */
#pragma once

#include "server/people/people.h"

/* SQL: a request for an account that is approved, and has steps left. */
#define ACCESS_IS_UNDER_WAY "request.kind = 'access' AND request.state IN ('approved', 'failed')"

/* `cause` is admin, end_date or directory. Suspending again changes the cause and the reason. */
MUST_USE bool stay_suspend(struct ctx *c, const struct person *person, const char *cause, const char *reason,
                           bool cancels_running_jobs);
/* A closed account comes back in no group. */
MUST_USE bool stay_resume(struct ctx *c, const struct person *person, const char *reason);
/* Suspends it, cancels its jobs, takes it out of its groups and revokes its tokens. No file is touched. */
MUST_USE bool stay_close(struct ctx *c, const struct person *person, const char *reason);

MUST_USE bool stay_set_admin(struct ctx *c, const struct person *person, bool is_admin);
