/* A person's set-up lines, which stand in for the .bashrc that a job does not read. */
#pragma once

#include "server/core/http/route.h"
#include "slurm/sbatch.h"

/* "" if the actor has none. */
MUST_USE bool setup_of_mine(struct ctx *c, const char **lines);
/* Puts the actor's lines after the header of a shell script, in place of any that were put there before. */
MUST_USE bool setup_insert(struct ctx *c, struct sbatch_job *job, bool *was_inserted);
/* The script as its owner wrote it. */
const char *setup_remove(struct ctx *c, const char *script);

route_handler show_setup, save_setup;
