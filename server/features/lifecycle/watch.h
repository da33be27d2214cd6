/* What looks for people who should be shut out and are not. */
#pragma once

#include "server/core/portal/feature.h"

/* Cancels a job that has started although its owner is blocked. */
extern struct worker block_watcher;

extern const struct setting directory_watcher_settings[];

MUST_USE bool blocks_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
MUST_USE bool blocks_follow_member(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change);
MUST_USE bool blocks_follow_restore(struct ctx *c);
