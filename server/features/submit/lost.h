/* Finds the jobs whose submit got no answer, among those that the poller brings in. */
#pragma once

#include "base/json.h"
#include "base/worker.h"

extern struct worker lost_finder;

/* Waits a few seconds for this submission's job. `job_id` is 0 if it has not turned up. */
MUST_USE bool lost_await(struct ctx *c, int64_t submission_id, int64_t *job_id);
/* The actor's that are still being looked for, each with `name` and `sent_at`. */
MUST_USE bool lost_of_mine(struct ctx *c, json_t **rows);
/* At start-up: what was being sent when the portal stopped may or may not have arrived. */
MUST_USE bool lost_recover(struct ctx *c);

extern int64_t submissions_kept_seconds;
MUST_USE bool submissions_prune(struct ctx *c, int64_t before, bool *has_pruned);
