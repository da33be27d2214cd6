/* A group's shares, GPU limit and budget. Slurm holds them; the portal holds only edits on their way, and what a
 * boosted group's shares return to. */
#pragma once

#include "db/task.h"
#include "server/core/http/route.h"

/* Makes Slurm match the group's edits and boosts. Runs only on &cluster_lane, so never twice at once. */
MUST_USE bool limits_sync(struct ctx *c, int64_t team_id);
extern const struct task_kind sync_limits_task;

/* Asks Slurm. Gives what slurm_read_association_limits does, and base_shares: the shares without any boost. */
MUST_USE bool limits_read(struct ctx *c, int64_t team_id, json_t **limits);

/* After a restore: has Slurm's shares follow the boosts that are left. */
MUST_USE bool limits_follow_restore(struct ctx *c);

route_handler show_limits, change_limits;
