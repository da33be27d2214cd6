#pragma once

#include "base/ctx.h"

/* Opens "ADDRESS:PORT". The flags are those of socket(). */
MUST_USE bool listen_on(struct ctx *c, const char *place, int flags, int *listener);
/* Opens the configured address. */
MUST_USE bool http_listen(struct ctx *c, int *listener);
/* Whether the other end of a connection on loopback is known to belong to someone but this user or root. */
bool is_from_another_user(int connection);
/* From now on, SIGTERM and SIGINT only end http_serve. */
void http_catch_stop_signals(void);
/* Serves until SIGTERM or SIGINT, then finishes the requests in progress. `connect` gives c->db a new connection. */
MUST_USE bool http_serve(struct ctx *c, int listener, bool (*connect)(struct ctx *c));
