/* All that Slurm's own commands say of one job. REST has no factors of priority, and names fields its own way. */
#pragma once

#include "slurm/rest.h"

/* Gives `factors[]` (partition, priority, and parts[] of name and points; only while it is
 * pending), `steps[]` (id, name, state, run_seconds, exit_code, node_count, tasks, peak_memory) and `raw`, a text. */
MUST_USE bool slurm_job_report(struct ctx *c, const struct slurm *slurm, const char *label, const char *user,
                               json_t **report);
