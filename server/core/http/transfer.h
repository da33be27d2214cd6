/* For handlers in the LONG pool: waiting, and bodies of any size in either direction.
 *
 * The pool's threads share one database connection, so a handler gives it up for as long as it may block:
 *
 *     wait_begin(c);
 *     return wait_end(c, agent_call(c, ...)) && ...
 *
 * Every other function here is called between those two. */
#pragma once

#include "server/core/http/route.h"

#include <poll.h>

/* In any other pool these do nothing. wait_end returns `ok`. */
void wait_begin(struct ctx *c);
bool wait_end(struct ctx *c, bool ok);

/* poll, which first fails if the portal is stopping, the request's session or token has ended, or its person has been
 * suspended. That is checked every second. At the time-out it succeeds with no event. */
MUST_USE bool request_poll(struct ctx *c, struct request *r, struct pollfd *fds, nfds_t count, int64_t timeout_ms);
/* Adds a check to those. It gets a database connection. */
void request_also_check(struct request *r, bool (*check)(struct ctx *c, void *state), void *state);

/* The body of a route that is_protocol. */
int64_t body_size(struct request *r);
/* The next part, in memory of `c`; at the end an empty one. */
MUST_USE bool body_read(struct ctx *c, struct request *r, struct bytes *part);

/* A reply of `size` bytes, or with -1 of a size not yet known. If the handler fails before reply_end, the client sees
 * that the reply is not whole. */
MUST_USE bool reply_begin(struct ctx *c, struct request *r, int status, const char *content_type, int64_t size);
MUST_USE bool reply_write(struct ctx *c, struct request *r, struct bytes part);
MUST_USE bool reply_end(struct ctx *c, struct request *r);
/* True for HEAD, where reply_begin is all there is to do. */
bool request_is_head(const struct request *r);
