/* What root has set on a member's own associations: limits, shares, QOS and partitions. Slurm drops these with the
 * association, so they are read before a member is removed, and put back if they join again.
 *
 * These run sacctmgr, since REST shows inherited limits as an association's own. */
#pragma once

#include "slurm/rest.h"

/* A list with an item for each association: its `partition`, and its `settings` as arguments of sacctmgr. */
MUST_USE bool slurm_read_member_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                       json_t **associations);
/* Adds those of them that are not there, each with its settings in one step. */
MUST_USE bool slurm_restore_member_limits(struct ctx *c, const struct slurm *slurm, const char *user,
                                          const char *account, const json_t *associations);

/* The most GPUs that the member's jobs may hold at once (GrpTRES), by the partition of each association; -1 for no cap.
 */
MUST_USE bool slurm_read_member_caps(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                     json_t **caps);
MUST_USE bool slurm_set_member_cap(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                   const char *partition, int64_t gpus);
