/* A group's shares, GPU limit and budget. Slurm holds them; the portal holds only edits on their way, and what a
 * boosted group's shares return to. */
#pragma once

#include "db/task.h"
#include "server/http/route.h"

/* Makes Slurm match the group's edits and boosts. Runs only on LANE_CLUSTER, so never twice at once. */
MUST_USE bool allowance_sync(struct ctx *c, int64_t team_id);
extern const struct task_kind sync_allowance_task;
/* Puts back what was last set through the portal. Also only on LANE_CLUSTER. */
MUST_USE bool allowance_set_again(struct ctx *c, int64_t team_id);

/* Asks Slurm. Gives what slurm_read_allowance does, and base_shares: the shares without any boost. */
MUST_USE bool allowance_read(struct ctx *c, int64_t team_id, json_t **allowance);

route_handler show_limits, change_limits;
