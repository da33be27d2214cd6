/* "What is using my space?" A scan runs with one person's rights, and only they see what it found. */
#pragma once

#include "server/features/storage/spaces.h"

/* Starts the actor's scan. Call it in a transaction. */
MUST_USE bool scan_start(struct ctx *c, const struct space *space);
/* The actor's latest; NULL if there is none. */
MUST_USE bool scan_latest(struct ctx *c, const struct space *space, json_t **scan);

extern const struct task_kind scan_task;
