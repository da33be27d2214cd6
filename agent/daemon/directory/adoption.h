/* Taking on users and groups that somebody else made. Only root's word may lead here: a root-only verb, or
 * backend = existing together with membership of the managed group. */
#pragma once

#include "base/ctx.h"

/* Each refuses what must never be adopted. The message is a bare cause, such as "is a system user". */
MUST_USE bool adoption_check_user(struct ctx *c, const char *name);
/* A Unix group of the account's own name need not exist. `gid` is then 0. */
MUST_USE bool adoption_check_group(struct ctx *c, const char *account, const char *unix_group, int64_t *gid);
/* For someone who is only to sign in, and may have any privilege. */
MUST_USE bool adoption_check_admin(struct ctx *c, const char *name);

/* Each checks, and then records the name and its present id. Hold the lock "accounts". */
MUST_USE bool adopt_user(struct ctx *c, const char *name);
MUST_USE bool adopt_group(struct ctx *c, const char *account, const char *unix_group);
MUST_USE bool adopt_admin(struct ctx *c, const char *name);
