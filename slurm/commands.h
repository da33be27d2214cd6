/* Slurm's own commands, for what its REST API lacks. They act as the holder of the token. */
#pragma once

#include "slurm/rest.h"

/* The first word of `argv` is a command's bare name. `output` is optional. */
MUST_USE bool slurm_run(struct ctx *c, const struct slurm *slurm, const char *const *argv, const char **output);

/* For a caller that starts the command itself: its path, and the variables that it needs. */
const char *slurm_program(struct ctx *c, const struct slurm *slurm, const char *name);
const char *const *slurm_variables(struct ctx *c, const struct slurm *slurm);
