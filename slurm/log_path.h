/* The names of a job's logs, from the patterns in --output and --error. */
#pragma once

#include "slurm/job.h"

#define NO_TASK INT64_C(4294967294) /* what Slurm writes for %a outside an array */

/* Sets the job's paths and globs. Some API versions report a pattern, and some fill in a part of it. */
void log_paths_read(struct ctx *c, struct slurm_job *job, const char *output, const char *error);
