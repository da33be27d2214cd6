/* Jobs, as the mirror has them and as the actor may see them. */
#pragma once

#include "server/http/route.h"

/* An empty string does not filter. */
struct job_filter {
    const char *user, *group, *state;
    int64_t before;
};

struct job {
    json_t *value; /* what the API shows */
    const char *label, *user;
    bool is_mine, is_over, may_cancel;
    const char *output_path, *error_path; /* for its owner's eyes only */
};

/* One page, for reply_list. */
MUST_USE bool jobs_list(struct ctx *c, const struct job_filter *filter, json_t **rows);
/* The latest run with this id. One that the actor may not see is E_NOT_FOUND. */
MUST_USE bool jobs_find(struct ctx *c, const char *label, struct job *job);
/* The owner cancels with their own token; a lead or an admin, through the agent. */
MUST_USE bool jobs_cancel(struct ctx *c, const struct job *job);

/* The batch script, fetched from Slurm with its owner's token. Anyone else is refused, admins too. One that Slurm no
 * longer has is E_NOT_FOUND. Needs the WAITS pool. */
MUST_USE bool jobs_script(struct ctx *c, const struct job *job, const char **script);

/* How fresh the mirror is: `is_connected`, and when it is not, `read_at` and `cause`. */
MUST_USE bool jobs_contact(struct ctx *c, json_t **contact);
/* Puts that in r->view, for the template jobs/contact. */
MUST_USE bool jobs_show_contact(struct ctx *c, struct request *r);
/* Fails at once, with the reason, when the poller cannot reach Slurm. */
MUST_USE bool jobs_require_cluster(struct ctx *c);

/* A sentence on where a job stands, from its value. */
const char *jobs_explain(struct ctx *c, const json_t *job);
