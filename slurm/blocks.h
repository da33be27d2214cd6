/* Stopping a user or an account from submitting and starting jobs, by setting their limits on jobs to 0.
 *
 * These run sacctmgr and scancel on every release: REST shows inherited limits as an association's own, so it could
 * not put back what was there. They need an Operator's token, and names that name_is_valid accepts. */
#pragma once

#include "slurm/rest.h"

/* The associations on slurm->cluster of a user, or with a NULL user an account's own. Each has `cluster`, `account`,
 * `user`, `partition` and `limits`: an object of its own limits that a block uses, with -1 for none. */
MUST_USE bool slurm_read_job_limits(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                    json_t **associations);
/* The same, from what sacctmgr printed. */
MUST_USE bool slurm_job_limits_from_text(struct ctx *c, const char *output, const char *user, const char *cluster,
                                         json_t **associations);
/* Whether an item of REST's "associations" is blocked. */
bool slurm_is_blocked(const json_t *association);
/* Gives one such association the `limits` that it lists. */
MUST_USE bool slurm_set_job_limits(struct ctx *c, const struct slurm *slurm, const json_t *association);

/* Cancels a user's jobs: in one account or with NULL in any, and perhaps only those that have started. */
MUST_USE bool slurm_cancel_jobs_of(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                                   bool spares_waiting);

/* Cancels one job, if it is that user's. */
MUST_USE bool slurm_cancel_job_of(struct ctx *c, const struct slurm *slurm, const char *user, const char *label);
