/* The lifecycle of accounts and groups, as other features see it: end dates, and blocks in Slurm. */
#pragma once

#include "base/worker.h"
#include "db/task.h"

/* Each sets an end date, or with 0 takes it away. What had ended starts again. Call them in a transaction. */
MUST_USE bool expiry_set_for_account(struct ctx *c, int64_t person_id, int64_t ends_at);
MUST_USE bool expiry_set_for_group(struct ctx *c, int64_t team_id, int64_t ends_at);

/* Takes the end date from someone whose approval is undone. */
MUST_USE bool expiry_forget(struct ctx *c, int64_t person_id);

/* Each makes the blocks in Slurm match the database. */
extern const struct task_kind block_person_task, block_group_task;
extern const struct task_lane block_lane;

/* Suspends whoever the site's directory has locked, expired or deleted, and resumes them when that is undone. */
extern struct worker directory_watcher;

/* "31 Dec 2030" */
char *expiry_day(struct ctx *c, int64_t time);
