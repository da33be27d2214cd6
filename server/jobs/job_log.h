/* A job's output, read through the agent as its owner. */
#pragma once

#include "server/jobs/jobs.h"

enum { LOG_CHUNK_BYTES = 128 * 1024 };

/* Gives `text`, `offset`, `next_offset`, `size_bytes` and `path`. A negative offset counts from the end. A file that
 * does not exist yet is empty. Anyone but the owner is refused, admins too. */
MUST_USE bool job_log_read(struct ctx *c, const struct job *job, bool standard_error, int64_t offset, json_t **chunk);

/* What a terminal would have left on the screen: no escape sequences, and the last state of each progress bar. */
char *job_log_for_display(struct ctx *c, const char *text);
