/* Jobs as Slurm reports them. The readers tell v0.0.38 from later versions by the shape of each field. */
#pragma once

#include "slurm/rest.h"
#include "slurm/tres.h"

/* No string is NULL. A time that has not come is 0. */
struct slurm_job {
    int64_t id;
    int64_t base_id;   /* the id of its array or heterogeneous job, or its own */
    int64_t part;      /* its place in its heterogeneous job, or -1 */
    int64_t task;      /* its index in its array, or -1 */
    const char *label; /* "500", "500_17"; "23+1" for any part but the first */
    bool is_array;     /* a task, or the one record of the tasks that have not started */
    const char *tasks; /* the indexes in such a record: "2-9%2" */
    const char *cluster, *name, *user, *account, *partition, *qos, *nodes, *failed_node;
    const char *state, *reason, *dependency, *comment, *extra;
    int64_t priority, restarts;
    bool is_over;
    int64_t exit_code, signal; /* -1 unless it ended that way */
    struct tres resources;     /* allocated, or else asked for */
    int64_t limit_seconds, submitted_at, eligible_at, started_at, ended_at;
    int64_t suspended_seconds; /* before paused_at, if it is suspended now */
    int64_t paused_at, ends_by_at;
    bool is_resized; /* this is its run since then, which accounting has as a record of its own */
    bool is_batch;
    const char *gpu_detail; /* the controller's "gres_detail" for each node, joined by semicolons */
    int64_t expected_at;    /* when Slurm expects a pending job to start */
    const char *folder, *output_path, *error_path; /* absolute, with %j and the like filled in */
    /* Where a path depends on what Slurm does not report, such as a host's name: a pattern with * there. Else "". */
    const char *output_glob, *error_glob;
};

/* Each reads one item of a reply's "jobs": the controller's, and accounting's. */
struct slurm_job slurm_job_from_controller(struct ctx *c, const json_t *item);
struct slurm_job slurm_job_from_accounting(struct ctx *c, const json_t *item);

/* True for "500", "500_17" and "23+1". */
bool slurm_is_job_label(const char *label);
/* How many indexes a record's `tasks` names, and whether one is among them. */
int64_t slurm_count_tasks(const char *tasks);
bool slurm_has_task(const char *tasks, int64_t index);

/* The path that asks accounting for the runs that ended between two times. */
char *slurm_history_path(struct ctx *c, const struct slurm *slurm, int64_t from, int64_t to);
/* The same with their steps, which hold what they used. */
char *slurm_steps_path(struct ctx *c, const struct slurm *slurm, int64_t from, int64_t to);
/* The path that asks accounting for every run of one job or array. */
char *slurm_past_job_path(struct ctx *c, const struct slurm *slurm, const char *label);
