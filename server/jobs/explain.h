/* Slurm's words, as sentences. Each takes a job's value. A sentence names only people and jobs that belong to the
 * job's own group and that the actor may see. */
#pragma once

#include "base/json.h"

struct ending {
    const char *state, *reason;
    int64_t run_seconds, limit_seconds, exit_code, signal;
};
/* For the common ends, which need no more than that. NULL for any other state. */
const char *explain_ending(struct ctx *c, struct ending job);

/* Takes the value of an array's most telling task, with `tasks` added. */
const char *jobs_explain_array(struct ctx *c, const json_t *job);
/* What the end of a failed job's log gives away, or NULL. */
const char *jobs_explain_log(const char *text);

/* For a job that waits. The second gives NULL if the reason is not a limit whose amount is known. */
MUST_USE bool explain_wait(struct ctx *c, const json_t *job, const char **sentence);
MUST_USE bool explain_limit(struct ctx *c, const json_t *job, const char **sentence);

/* For a job that is yet to be sent: a limit that it can never meet, or NULL. */
MUST_USE bool explain_limit_ahead(struct ctx *c, json_t *job, const char **sentence);

struct phrase {
    const char *word; /* Slurm's, or the start of it */
    const char *sentence;
};
/* A table ends with the word "", which matches anything. */
const char *explain_look_up(const struct phrase *table, const char *word);
/* "1 GPU", "8 GPUs". */
char *explain_count(struct ctx *c, int64_t count, const char *noun);
