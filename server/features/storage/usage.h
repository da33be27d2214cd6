/* Reading what each space holds: on a schedule, and soon after its limit is set. */
#pragma once

#include "base/worker.h"

enum { HISTORY_DAYS = 90 };

/* One for each volume, so that a hung one does not hold up the other. */
extern struct worker home_reader, folder_reader, other_reader;

/* Has the owner told again, after the next reading, if the space is over its limit. */
MUST_USE bool usage_expect_lower_limit(struct ctx *c, int64_t space_id);
