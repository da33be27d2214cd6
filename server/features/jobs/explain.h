/* What the files that explain jobs share. */
#pragma once

#include "server/core/mirror/jobs.h"

/* Who cancelled it through the portal, if that was not its owner; or NULL. */
MUST_USE bool job_cancelled_by(struct ctx *c, const struct job *job, const char **username);
/* What the end of a failed job's log gives away, or NULL. */
const char *explain_log(const char *text);

/* For a pending job, loaded. The second gives NULL if the reason is not a limit whose amount is known. */
MUST_USE bool explain_wait(struct ctx *c, const struct job *job, const char **sentence);
MUST_USE bool explain_limit(struct ctx *c, const struct job *job, const char **sentence);

struct phrase {
    const char *word; /* Slurm's, or the start of it */
    const char *sentence;
};

/* A table ends with the word "", which matches anything. */
const char *explain_look_up(const struct phrase *table, const char *word);
