/* Makes each person's key file, and their SSH sessions, follow the database. */
#pragma once

#include "server/core/portal/feature.h"

extern const struct task_kind publish_keys_task, revoke_keys_task;

MUST_USE bool keys_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
MUST_USE bool keys_follow_restore(struct ctx *c);
