#pragma once

#include "base/ctx.h"

/* Opens the configured address. */
MUST_USE bool http_listen(struct ctx *c, int *listener);
/* Serves until SIGTERM or SIGINT, then finishes the requests in progress. `connect` gives c->db a new connection. */
MUST_USE bool http_serve(struct ctx *c, int listener, bool (*connect)(struct ctx *c));
