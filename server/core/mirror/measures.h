/* Asks accounting what finished runs used, once for each. Here c->db is the mirror itself. */
#pragma once

#include "base/json.h"

/* Those that have just ended. Their steps may take a while to report. */
MUST_USE bool measure_recent(struct ctx *c);
/* Some of the rest of the last 30 days, newest first. It adapts how many it asks for at once, which starts as 0. */
MUST_USE bool measure_older(struct ctx *c, int64_t *runs_at_once);

/* Stores one item of accounting's "jobs". */
MUST_USE bool measure_store(struct ctx *c, const json_t *item);
