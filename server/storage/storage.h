/* Storage, as other features see it. */
#pragma once

#include "base/ctx.h"

/* Has the agent give this person's home its limit, which for a new home is the site's base quota. Safe to repeat. */
MUST_USE bool storage_ensure_home(struct ctx *c, int64_t person_id);
