/* Jobs, as the mirror has them and as the actor may see them. None of these calls Slurm. */
#pragma once

#include "base/json.h"

/* SQL that follows a time, and gives the lowest `position` that a job submitted in that second can have. */
#define AS_POSITION " << 27"

/* A job, a task, a part of a heterogeneous job, or a whole array, for which its most telling task stands. A time that
 * has not come is 0. */
struct job {
    int64_t row_id, position; /* lists are in the order of `position` */
    const char *label;        /* its id as people write it: 500, 500_17 or 23+1 */
    const char *name, *user, *account, *partition, *state, *reason;
    int64_t base_id;   /* the id of its array or heterogeneous job, or its own */
    int64_t part;      /* its place in its heterogeneous job, or -1 */
    int64_t array_row; /* 0 unless it is in an array */
    bool is_array, is_replaced, is_over;
    bool is_whole_array;
    bool is_part;              /* it was asked for as one part, and stands for no others */
    int64_t exit_code, signal; /* -1 unless it ended that way */
    int64_t node_count, cpus, gpus, shards;
    int64_t limit_seconds; /* 0: none */
    int64_t submitted_at;
    int64_t run_seconds;         /* -1 before its start */
    struct job_details *details; /* NULL in a list, until job_load */
};

struct job_part {
    const char *label, *state, *partition, *hostlist;
    int64_t node_count, cpus, gpus, memory_bytes;
};

struct state_count {
    const char *state;
    int64_t count;
};

struct job_details {
    const char *qos, *hostlist;
    const char *failed_node; /* or NULL */
    const char *dependency;  /* may name another group's job */
    const char *indexes;     /* in the one record of an array's unstarted tasks; else NULL */
    const char *run_label;   /* of the row itself: in a whole array, of the task that stands for it */
    int64_t run_id;          /* that row's own number, by which srun knows a task or a part */
    const char *folder;      /* its working directory; for its owner's eyes only */
    json_t *nodes;           /* their names */
    int64_t memory_bytes, restarts, eligible_at, started_at, ended_at, ends_by_at;
    int64_t expected_at; /* when Slurm expects it to start, if that is still to come */
    int64_t jobs_ahead;  /* -1 unless it is in line */
    bool is_mine, may_cancel, is_batch;
    struct {
        ITEMS(struct state_count); /* of a whole array, most telling first */
    } tasks;
    struct {
        ITEMS(struct job_part); /* of a whole heterogeneous job, whose amounts are their sums */
    } parts;
};

struct jobs {
    ITEMS(struct job);
};

#define JOB_SORTS "submitted name partition gpus run_time"

/* An empty string or NULL does not filter. `state` may name several, with commas between them. */
struct job_filter {
    const char *user, *group, *state;
    int64_t before;
    const char *search; /* part of a name, or an id */
    const char *array;  /* the id of an array: lists its tasks */
    int64_t after;      /* like `before`, a position in the list */
    const char *node, *partition;
    int64_t from, to; /* when they were submitted; `to` is the first second after; 0 does not filter */
    /* One of JOB_SORTS, with "-" before it for the greatest first. `before` and the jobs' positions then count rows. */
    const char *sort;
};

/* Whether such a filter takes only running or pending jobs, which are few. */
bool job_states_are_live(struct ctx *c, const char *states);
/* The newest that match: one more than a page. An array is one item. Only what the index has is read, since that is
 * all that most rows of a page need. Until job_load, a whole array or heterogeneous job has its first row's values. */
MUST_USE bool jobs_list(struct ctx *c, const struct job_filter *filter, struct jobs *jobs);
/* The runs that hold this node now, each task and part by itself. `hidden_count` is of those that the actor may not
 * see. */
MUST_USE bool jobs_on_node(struct ctx *c, const char *node, struct jobs *jobs, int64_t *hidden_count);
/* Completes an item of that list. Harmless to repeat. */
MUST_USE bool job_load(struct ctx *c, struct job *job);
/* The same, and far quicker, for each that is wanted, or with NULL for all. */
MUST_USE bool jobs_load(struct ctx *c, struct jobs jobs, bool (*is_wanted)(const struct job *job));
/* Where in the list the jobs of that age are; 0 if none is so old. */
MUST_USE bool jobs_position_of_past(struct ctx *c, int64_t age_seconds, int64_t *position);

/* The latest run with this id, loaded. One that the actor may not see is E_NOT_FOUND. */
MUST_USE bool job_find(struct ctx *c, const char *label, struct job *job);

/* The runs before a requeue, oldest first, as the API shows them. */
MUST_USE bool job_earlier_runs(struct ctx *c, const struct job *job, json_t **runs);
/* How many GPUs a running job has on each of its nodes: name -> count, in their order. Of a heterogeneous job, those of
 * the part that its row is. */
MUST_USE bool job_gpus_by_node(struct ctx *c, const struct job *job, json_t **counts);
/* For a chart: begins_at, percent and memory_bytes. Empty unless Prometheus had its GPUs in the last 30 days. */
MUST_USE bool job_gpu_points(struct ctx *c, const struct job *job, json_t **points);
/* The indexes of an array's failed tasks, as --array takes them; NULL if there is none. */
MUST_USE bool job_failed_tasks(struct ctx *c, const struct job *job, const char **indexes);

/* For its owner's eyes only. */
struct job_logs {
    const char *output_path, *error_path;
    int64_t row_id; /* the latest run that has started, whose logs they are; or 0 */
};
MUST_USE bool job_find_logs(struct ctx *c, const struct job *job, struct job_logs *logs);
