/* The reads that a mirror of Slurm is made from, by name. None of them changes anything, or gives a job's script. */
#pragma once

#include "slurm/rest.h"

struct slurm_reading {
    const json_t *arguments; /* `what` names the read */
    struct sink sink;        /* for Slurm's reply */
    json_t *result;          /* an object, for what is said of it */
};

/* A name or an argument that it does not take is E_FORBIDDEN. */
MUST_USE bool slurm_read_named(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading);
/* Finished runs with their steps, `from` and `to`. */
MUST_USE bool slurm_read_steps(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading);
