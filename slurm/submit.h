#pragma once

#include "slurm/rest.h"

/* Sends a request made by sbatch_request, and adds to `warnings` what the site's submit filter says.
 * E_UNCERTAIN means that the job may exist. */
MUST_USE bool slurm_submit(struct ctx *c, const struct slurm *slurm, const json_t *request, json_t *warnings,
                           int64_t *job_id);

/* Asks `sbatch --test-only`, as the user of this process. `account` may be NULL. Gives `cpus` if Slurm would take the
 * job, and otherwise its words as `refusal`. Fails if Slurm could not be asked. */
MUST_USE bool slurm_test_job(struct ctx *c, const struct slurm *slurm, const char *script, const char *account,
                             json_t **verdict);

/* The words in a refusal that only a site's submit filter causes. */
#define SLURM_FILTER_REFUSAL "Unspecified error"

/* Those for an option that neither sbatch nor a plugin has. */
#define SLURM_UNKNOWN_OPTION "unrecognized option"
