/* What job messages say. An `event` is a row of job_event, with the mirror's figures for its job where there are any.
 */
#pragma once

#include "notify/card.h"

/* `is_private`: for the owner's own eyes, so with the path and the end of the log. */
struct card word_event(struct ctx *c, const json_t *event, bool is_private);
struct card word_burst(struct ctx *c, const json_t *events);
/* `digests` each have a `base_id`, a `verb`, a `title` and `has_troubles`. */
struct card word_array_burst(struct ctx *c, const json_t *digests);
/* The first few different notes of notices or digests. */
json_t *word_notes(struct ctx *c, const json_t *rows);
/* Advice for a job that has ended; possibly none. */
json_t *word_hints(struct ctx *c, const json_t *event);

/* A job's name on one short line. */
const char *word_name(struct ctx *c, const char *name);
const char *word_gpu_hours(struct ctx *c, int64_t gpu_seconds);
/* "17, 1203 and 4 more" */
const char *word_some(struct ctx *c, const json_t *texts, size_t most);
