/* How much one user's jobs may send to one destination. Lone jobs and arrays draw on the same budget. */
#pragma once

#include "base/json.h"

enum pace { PACE_EACH, PACE_SUMMARY, PACE_HOLD };

/* `waiting` has `username`, `destination`, `count`, and the times of its `oldest` and `newest` news. Each kind of
 * summary keeps its own pauses, so that neither starves the other. */
MUST_USE bool budget_pace(struct ctx *c, const json_t *waiting, const char *summary_kind, enum pace *pace);
