/* Suspending, resuming and closing accounts, and naming admins. Call each in a transaction.
 * None of them leaves the site without an active admin. */
#pragma once

#include "server/core/accounts/people.h"

/* `cause` is admin, end_date or directory. Suspending again changes the cause and the reason. */
MUST_USE bool account_suspend(struct ctx *c, const struct person *person, const char *cause, const char *reason,
                              bool cancels_running_jobs);
/* A closed account comes back in no group. */
MUST_USE bool account_resume(struct ctx *c, const struct person *person, const char *reason);
/* Suspends it, cancels its jobs, takes it out of its groups and revokes its tokens. No file is touched. */
MUST_USE bool account_close(struct ctx *c, const struct person *person, const char *reason);

MUST_USE bool account_set_admin(struct ctx *c, const struct person *person, bool is_admin);
