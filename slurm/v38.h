/* What is special to v0.0.38, the REST API of Slurm 22.05 and 23.02. Only slurm/ includes this. When those releases are
 * no longer supported, the files v38* go, with each branch that calls them. */
#pragma once

#include "slurm/job.h"
#include "slurm/rest.h"
#include "slurm/shares.h"

static inline bool is_v38(const struct slurm *slurm)
{
    return slurm->version == SLURM_LEGACY_VERSION;
}

/* It loses parts of a new account, and changing an association through it can kill slurmrestd. These run sacctmgr. */
MUST_USE bool v38_add_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent,
                              int64_t shares);
MUST_USE bool v38_add_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account);
MUST_USE bool v38_delete_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account);

/* It has no scripts, so this runs sacct. NULL if there is none. */
const char *v38_script_from_accounting(struct ctx *c, const struct slurm *slurm, const char *label);

/* Each gives an item in the shape of later versions, for their one reader. Any other item is returned as it is. */
const json_t *v38_upgrade_partition(struct ctx *c, const json_t *item);
const json_t *v38_upgrade_exit(struct ctx *c, const json_t *exit);
/* Its accounting reports every exit code as 0, so for a job that did not complete the code is not known. */
void v38_mend_exit_code(const json_t *item, struct slurm_job *job);

/* Adds the fields of a submit that do not take an option's value as it is. */
void v38_add_job_fields(struct ctx *c, const json_t *options, json_t *fields);

/* The last account that sshare printed at each indent. */
struct share_lineage {
    struct ctx *c; /* keeps the names */
    const char *accounts[64];
};

MUST_USE bool v38_stream_shares(struct ctx *c, const struct slurm *slurm, struct sink sink);
MUST_USE bool v38_read_share(struct ctx *c, struct share_lineage *lineage, const char *line, struct share *share);
