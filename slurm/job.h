/* Jobs as Slurm reports them, and what can be done to one. */
#pragma once

#include "slurm/rest.h"
#include "slurm/tres.h"

/* No string is NULL. A time that has not come is 0. */
struct slurm_job {
    int64_t id;
    int64_t base_id;   /* the id of its array, or its own */
    int64_t task;      /* its index in its array, or -1 */
    const char *label; /* "500", "500_17" */
    const char *cluster, *name, *user, *account, *partition, *nodes;
    const char *state, *reason;
    bool is_over;
    int64_t exit_code, signal; /* -1 unless it ended that way */
    struct tres resources;     /* allocated, or else asked for */
    int64_t limit_seconds, submitted_at, started_at, ended_at;
    const char *folder, *output_path, *error_path; /* absolute, with %j and the like filled in */
};

/* Each reads one item of a reply's "jobs": the controller's, and accounting's. */
struct slurm_job slurm_job_from_controller(struct ctx *c, const json_t *item);
struct slurm_job slurm_job_from_accounting(struct ctx *c, const json_t *item);

/* True for "500" and "500_17". */
bool slurm_is_job_label(const char *label);

MUST_USE bool slurm_cancel(struct ctx *c, const struct slurm *slurm, const char *label);
