/* Follows each live app: reads its job's report, ends it with its job, and stops it when it is idle. */
#pragma once

#include "base/clock.h"
#include "base/worker.h"

/* After this long, a job that the mirror has not shown is taken not to exist. */
#define UNSEEN_JOB_SECONDS (15 * MINUTE)

extern struct worker app_watcher;

/* If Slurm's answer to the app's submission was lost, looks for the job by its name. */
MUST_USE bool watcher_find_unanswered(struct ctx *c, int64_t id);
