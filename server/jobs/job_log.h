/* A job's output, read through the agent as its owner. Anyone else is refused, admins too. */
#pragma once

#include "server/jobs/jobs.h"

enum { LOG_CHUNK_BYTES = 128 * 1024, LOG_MAX_READ_BYTES = 1024 * 1024 };

/* Gives `text`, `offset`, `next_offset`, `size_bytes` and `path`. A negative offset counts from the end. A file that
 * does not exist yet is empty. */
MUST_USE bool job_log_read(struct ctx *c, const struct job *job, bool standard_error, int64_t offset, json_t **chunk);

/* Which file that is: its `user` and `path`. */
MUST_USE bool job_log_file(struct ctx *c, const struct job *job, bool standard_error, json_t **file);
/* Up to LOG_MAX_READ_BYTES of such a file, exactly as they are; none at its end. */
MUST_USE bool job_log_bytes(struct ctx *c, const json_t *file, int64_t offset, struct bytes *part);

/* What a terminal would have left on the screen: no escape sequences, and the last state of each progress bar. */
char *job_log_for_display(struct ctx *c, const char *text);
