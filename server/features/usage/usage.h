/* Usage, as other features see it. */
#pragma once

#include "base/json.h"

/* For an admin: the jobs of the whole cluster that left the most GPU-hours unused in the last day. */
MUST_USE bool usage_worst_waste(struct ctx *c, int64_t count, json_t **jobs);
