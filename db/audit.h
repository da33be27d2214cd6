/* The record of every change. Write it in the transaction that makes the change. */
#pragma once

#include "base/ctx.h"

/* `action` is "area.what_happened"; `subject` names what changed (a username, a group, a job id); `detail` may be
 * NULL, and must never hold a secret. The actor and the address come from the context. */
MUST_USE bool audit(struct ctx *c, const char *action, const char *subject, const char *detail);

/* Deletes at most `count` rows from before that time. */
MUST_USE bool audit_prune(struct ctx *c, int64_t before, int64_t count);
