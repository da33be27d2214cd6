/* A person's stay, as other features see it: end dates, and blocks in Slurm. */
#pragma once

#include "db/task.h"

/* Each sets an end date, or with 0 takes it away. What had ended starts again. Call them in a transaction. */
MUST_USE bool stay_set_account_end(struct ctx *c, int64_t person_id, int64_t ends_at);
MUST_USE bool stay_set_group_end(struct ctx *c, int64_t team_id, int64_t ends_at);

/* Call after giving someone an association in Slurm. If they are suspended, it is blocked like their others. */
MUST_USE bool stay_block_again(struct ctx *c, int64_t person_id);

/* Queues all that makes the cluster match someone's state: keys, blocks, sessions and models. In a transaction. */
MUST_USE bool stay_apply_state(struct ctx *c, int64_t person_id);

/* Ends a suspended person's SSH sessions, or lets a resumed one have them again. */
extern const struct task_kind end_sessions_task;
/* Each makes the blocks in Slurm match the database. */
extern const struct task_kind block_person_task, block_group_task;
