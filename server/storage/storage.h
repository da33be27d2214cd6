/* Storage, as other features see it. */
#pragma once

#include "base/ctx.h"

/* Has the agent give this person's home its limit, which for a new home is the site's base quota. Safe to repeat. */
MUST_USE bool storage_ensure_home(struct ctx *c, int64_t person_id);

/* If the path lies in a home or folder of the actor's that was full at its last reading: a sentence. Else NULL. */
MUST_USE bool storage_explain_full(struct ctx *c, const char *path, const char **sentence);
