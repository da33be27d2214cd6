/* Jobs, as the mirror has them and as the actor may see them. */
#pragma once

#include "server/http/route.h"

/* An empty string or NULL does not filter. */
struct job_filter {
    const char *user, *group, *state;
    int64_t before;
    const char *search; /* part of a name, or an id */
    const char *array;  /* the id of an array: lists its tasks */
    int64_t after;      /* like `before`, a position in the list */
};

/* A job, a task, or a whole array, for which its most telling task stands. */
struct job {
    json_t *value; /* what the API shows */
    const char *label, *user;
    bool is_mine, is_over, may_cancel;
    const char *output_path, *error_path; /* for its owner's eyes only */
    int64_t log_row;                      /* the latest run that has started, whose log there is; or 0 */
    bool is_part;                         /* one part of a heterogeneous job */
    bool is_batch;
    int64_t row_id, base_id;
    int64_t array_row; /* 0 unless it is a whole array */
};

/* One page, for reply_list. An array is one row, with the counts of its tasks. */
MUST_USE bool jobs_list(struct ctx *c, const struct job_filter *filter, json_t **rows);
/* The actor's own, with only what jobs/table shows. The busiest page uses it. */
MUST_USE bool jobs_list_mine_briefly(struct ctx *c, int64_t before, struct table *rows);
/* Where in the list the jobs of that age are; 0 if none is so old. */
MUST_USE bool jobs_position_of_past(struct ctx *c, int64_t age_seconds, int64_t *position);
/* The latest run with this id. One that the actor may not see is E_NOT_FOUND. */
MUST_USE bool jobs_find(struct ctx *c, const char *label, struct job *job);
/* The runs before a requeue, oldest first. */
MUST_USE bool jobs_earlier_runs(struct ctx *c, const struct job *job, json_t **runs);
/* The indexes of an array's failed tasks, as --array takes them. */
MUST_USE bool jobs_failed_tasks(struct ctx *c, const struct job *job, const char **indexes);

/* These call Slurm, and need the WAITS pool. */

/* The owner cancels with their own token; a lead or an admin, through the agent. */
MUST_USE bool jobs_cancel(struct ctx *c, const struct job *job);
/* Cancels none unless the actor may cancel all. Those that have ended are passed over, and not counted. */
MUST_USE bool jobs_cancel_several(struct ctx *c, const json_t *labels, int64_t *count);
MUST_USE bool jobs_cancel_all_mine(struct ctx *c, int64_t *count);
/* Only for the owner. */
MUST_USE bool jobs_hold(struct ctx *c, const struct job *job, bool is_held);
MUST_USE bool jobs_requeue(struct ctx *c, const struct job *job);
/* The batch script, fetched from Slurm with its owner's token. Anyone else is refused, admins too. One that Slurm no
 * longer has is E_NOT_FOUND. */
MUST_USE bool jobs_script(struct ctx *c, const struct job *job, const char **script);

/* How fresh the mirror is: `is_connected`, and when it is not, `read_at` and `cause`. */
MUST_USE bool jobs_contact(struct ctx *c, json_t **contact);
/* Puts that in r->view, for the template jobs/contact. */
MUST_USE bool jobs_show_contact(struct ctx *c, struct request *r);
/* Fails at once, with the reason, when the poller cannot reach Slurm. */
MUST_USE bool jobs_require_cluster(struct ctx *c);

/* A sentence on a job that has left the queue, from its value. */
const char *jobs_explain(struct ctx *c, const json_t *job);
