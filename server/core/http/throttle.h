/* Limits on how often something may be tried. They are kept in the database, so a restart does not lift them. */
#pragma once

#include "base/ctx.h"

struct throttle {
    const char *name;
    int64_t limit, window_seconds;
};

/* Counts one try against `who` (a name, an address). Past the limit it fails with E_THROTTLED and says how long to
 * wait. A transaction that fails undoes the count. */
MUST_USE bool throttle_spend(struct ctx *c, const struct throttle *throttle, const char *who);
/* Takes back one try, or all of them. */
MUST_USE bool throttle_refund(struct ctx *c, const struct throttle *throttle, const char *who);
MUST_USE bool throttle_clear(struct ctx *c, const struct throttle *throttle, const char *who);
/* The actor's address. An IPv6 address stands for its /64, which one machine can hold whole. */
const char *throttle_address(struct ctx *c);

MUST_USE bool throttle_forget_expired(struct ctx *c);
