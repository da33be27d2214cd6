/* What people see of jobs, and do to them. The jobs themselves come from the mirror. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"

extern const struct scope jobs_scope;

/* Rows for reply_list or for the template jobs/table. With `in_full` they have every field of the API; without, only
 * what that template shows, which for most finished jobs needs no job_load. */
MUST_USE bool jobs_to_table(struct ctx *c, struct jobs jobs, bool in_full, struct table *rows);
/* A loaded job, as the API shows it. */
MUST_USE bool job_to_json(struct ctx *c, struct job *job, json_t **value);

/* Slurm's words, as sentences. One names only people and jobs of the job's own group that the actor may see. */

/* Why it is pending, where it runs, or how it ended. It loads the job if it must. */
MUST_USE bool job_explain(struct ctx *c, struct job *job, const char **sentence);
/* For a job that is not pending, without reading anything. It must have details. */
const char *job_explain_outcome(struct ctx *c, const struct job *job);
/* For a job that is yet to be sent: a limit that it can never meet, or NULL. It must have details. */
MUST_USE bool job_explain_limit_ahead(struct ctx *c, const struct job *job, const char **sentence);

/* Fails unless it is one running job of the actor's, in which srun could start a step. It must have details. */
MUST_USE bool job_check_takes_steps(struct ctx *c, const struct job *job);

/* These call Slurm, and need the WAITS pool. */

/* The owner cancels with their own token; a lead or an admin, through the agent. */
MUST_USE bool jobs_cancel(struct ctx *c, const struct job *job);
/* Cancels none unless the actor may cancel all. Those that have ended are passed over, and not counted. */
MUST_USE bool jobs_cancel_several(struct ctx *c, const json_t *labels, int64_t *count);
/* The batch script, fetched from Slurm with its owner's token. Anyone else is refused, unless it is shared with them.
 * One that Slurm no longer has is E_NOT_FOUND. */
MUST_USE bool jobs_script(struct ctx *c, const struct job *job, const char **script);

/* A job's output is read through the agent as its owner. Anyone else is refused, unless it is shared with them. */
enum { LOG_CHUNK_BYTES = 128 * 1024, LOG_MAX_READ_BYTES = 1024 * 1024 };

/* Gives `text`, `offset`, `next_offset`, `size_bytes` and `path`. A negative offset counts from the end. A file that
 * does not exist yet is empty. */
MUST_USE bool job_log_read(struct ctx *c, const struct job *job, bool standard_error, int64_t offset, json_t **chunk);

/* Which file that is: its `user` and `path`, and once the job has started, `since`. */
MUST_USE bool job_log_file(struct ctx *c, const struct job *job, bool standard_error, json_t **file);
/* Up to LOG_MAX_READ_BYTES of such a file, exactly as they are; none at its end. */
MUST_USE bool job_log_bytes(struct ctx *c, const json_t *file, int64_t offset, struct bytes *part);

/* What a terminal would have left on the screen: no escape sequences, and the last state of each progress bar. */
char *job_log_for_display(struct ctx *c, const char *text);
