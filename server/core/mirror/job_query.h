/* The statements behind a list of jobs. Each reads one index, newest first, and stops at a page of matches. */
#pragma once

#include "server/core/mirror/jobs.h"

enum { LIST_ROWS = 51 };

/* The arguments of the view listed_job. No text is NULL. */
struct job_query {
    int64_t before, after, array_row;
    bool is_narrow;
    const char *user, *group, *partition, *search, *names, *node, *states;
};

/* Whose jobs are read. */
struct job_scope {
    enum { OF_EVERYONE, OF_USER, OF_ACCOUNT } kind;
    const char *name;
};

/* A rare match may make it read all between `after` and `before`. */
MUST_USE bool jobs_in_order(struct ctx *c, const struct job_query *q, struct job_scope scope, struct jobs *jobs);
/* Without the arrays. For a user or an account, the state must be one that is not final. */
MUST_USE bool jobs_in_state(struct ctx *c, const struct job_query *q, struct job_scope scope, const char *state,
                            struct jobs *jobs);
MUST_USE bool jobs_live_arrays(struct ctx *c, const struct job_query *q, const char *state, struct jobs *jobs);
MUST_USE bool jobs_arrays(struct ctx *c, const struct job_query *q, struct jobs *jobs);
MUST_USE bool jobs_with_id(struct ctx *c, const struct job_query *q, int64_t base_id, struct jobs *jobs);
MUST_USE bool jobs_of_array(struct ctx *c, const struct job_query *q, struct jobs *jobs);
/* Reads all that match. */
MUST_USE bool jobs_sorted(struct ctx *c, const struct job_query *q, struct job_scope scope, const char *sort,
                          int64_t offset, struct jobs *jobs);

/* Whether the index of names can narrow a search for this. */
bool job_search_is_indexed(const char *search);
/* Those whose names may hold `search`, or be one of `names`. */
MUST_USE bool jobs_by_name(struct ctx *c, const struct job_query *q, struct job_scope scope, const json_t *names,
                           struct jobs *jobs);
