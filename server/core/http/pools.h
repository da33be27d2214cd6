/* The threads that run handlers, each with a database connection of its own. */
#pragma once

#include "server/core/http/exchange.h"

/* `connect` gives c->db a new connection. `finished` is called, on a worker's thread, with each answered exchange. */
MUST_USE bool pools_start(struct ctx *c, bool (*connect)(struct ctx *c), void (*finished)(struct exchange *x));
/* Fails, in the exchange's memory, if its sender or its route's pool has too many waiting. A reply that has begun
 * always gets in. One sender has at most half of a pool's threads. */
MUST_USE bool pools_submit(struct exchange *x);
/* Answers what is queued, and ends the threads. */
void pools_stop(void);
