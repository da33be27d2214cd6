#pragma once

#include "slurm/rest.h"

/* Sends a request made by sbatch_request, and adds to `warnings` what the site's submit filter says.
 * E_UNCERTAIN means that the job may exist. */
MUST_USE bool slurm_submit(struct ctx *c, const struct slurm *slurm, const json_t *request, json_t *warnings,
                           int64_t *job_id);
