#pragma once

#include "db/connection.h"
#include "server/core/http/exchange.h"

/* Answers a routed exchange: identifies the visitor, checks the route's row, runs the handler and renders.
 * An exchange that carries an error is answered with it, and needs no `db`. */
void dispatch(struct db *db, struct exchange *x);
/* Puts the next part of a streamed reply in its body. */
void dispatch_next_part(struct db *db, struct exchange *x);
/* Logs and counts a request that has its status. `dispatch` does so itself. */
void dispatch_log(struct ctx *c, struct exchange *x, int64_t elapsed_ms);
