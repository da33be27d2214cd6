/* The record of a sweep, which only its owner sees. */
#pragma once

#include "base/table.h"
#include "server/core/mirror/jobs.h"

struct sweep {
    int64_t job_id, created_at;
    const char *name, *result_folder;
    json_t *grid;
    struct job *array; /* loaded; NULL while the mirror does not have it */
};

/* Harmless to repeat. */
MUST_USE bool sweep_record(struct ctx *c, const struct sweep *sweep);
/* The actor's latest whose array has this id. */
MUST_USE bool sweep_find(struct ctx *c, int64_t job_id, struct sweep *sweep);
/* Whether this is the array of a sweep of the actor's, or one of its tasks. It must have details. */
MUST_USE bool sweep_has_job(struct ctx *c, const struct job *job, bool *has_job);
/* The actor's, for reply_list. */
MUST_USE bool sweeps_list(struct ctx *c, int64_t before, struct table *rows);
MUST_USE bool sweeps_prune(struct ctx *c, int64_t before, bool *has_pruned);
