/* What a pending job waits for. */
#pragma once

#include "server/core/mirror/jobs.h"

/* Slurm's "afterok:12(unfulfilled)", as --dependency takes it. */
const char *dependency_as_typed(struct ctx *c, const char *reported);

/* Adds `waits_for`, `waits_for_any` and, for the owner, `dependency` to a job's JSON. */
MUST_USE bool dependency_show(struct ctx *c, const struct job *job, json_t *value);

/* Fails, at the field "dependency", on what sbatch would refuse and on what Slurm would drop without a word. It needs
 * the WAITS pool. */
MUST_USE bool dependency_check(struct ctx *c, const char *typed);
