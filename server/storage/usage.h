/* Reading what each space holds: on a schedule, and soon after its limit is set. */
#pragma once

#include "base/worker.h"

enum { HISTORY_DAYS = 90 };

extern struct worker storage_reader;

/* Has the owner told again, after the next reading, if the space is over its limit. */
MUST_USE bool usage_expect_lower_limit(struct ctx *c, int64_t space_id);
