/* What people do with their own keys. */
#pragma once

#include "base/ctx.h"

/* Limits how often the actor adds a key, since each sends a mail. */
MUST_USE bool keys_count_addition(struct ctx *c);

/* Removes one of the actor's keys. */
MUST_USE bool keys_remove(struct ctx *c, int64_t id);
