/* Uids and gids for new users and groups. */
#pragma once

#include "base/ctx.h"

/* Takes the next id of the configured range that is free as a uid and as a gid. Hold the lock "accounts". */
MUST_USE bool ids_take(struct ctx *c, int64_t *id);
