/* The actions that only this feature's routes take. They call Slurm, and need the WAITS pool. */
#pragma once

#include "server/core/mirror/jobs.h"

MUST_USE bool jobs_cancel_all_mine(struct ctx *c, int64_t *count);
/* Only for the owner. */
MUST_USE bool jobs_hold(struct ctx *c, const struct job *job, bool is_held);
MUST_USE bool jobs_requeue(struct ctx *c, const struct job *job);
