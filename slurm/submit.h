#pragma once

#include "slurm/rest.h"

/* Submits a description made by sbatch_describe. E_UNCERTAIN means that the job may exist. */
MUST_USE bool slurm_submit(struct ctx *c, const struct slurm *slurm, json_t *description, int64_t *job_id);
