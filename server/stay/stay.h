/* A person's stay, as other features see it: end dates, and blocks in Slurm. */
#pragma once

#include "db/task.h"

/* Each sets an end date, or with 0 takes it away. What had ended starts again. Call them in a transaction. */
MUST_USE bool stay_set_account_end(struct ctx *c, int64_t person_id, int64_t ends_at);
MUST_USE bool stay_set_group_end(struct ctx *c, int64_t team_id, int64_t ends_at);

/* Call after giving someone an association in Slurm. If they are suspended, it is blocked like their others. */
MUST_USE bool stay_block_again(struct ctx *c, int64_t person_id);

/* Each makes the blocks in Slurm match the database. */
extern const struct task_kind block_person_task, block_group_task;
