/* A step in a user's running job. Only srun itself runs on this host, with none of the user's settings. */
#pragma once

#include "agent/daemon/verb.h"

/* Call once, before any call is served. */
MUST_USE bool srun_start(struct ctx *c);

/* The command for one task on each of the arguments' `nodes`, with `gpus` each, in `job`; followed by these words. */
MUST_USE bool srun_command(struct ctx *c, const struct call *call, const char *const *words, const char *const **argv);
/* Its whole environment, which the step gets too. */
const char *const *srun_variables(struct ctx *c);
/* Slurm knows srun's user by the real uid. After this the user can signal the process. */
MUST_USE bool srun_take_real_uid(struct ctx *c);
