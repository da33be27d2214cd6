/* A client's connection, while libh2o leaves it to a thread of the LONG pool. Private to http. */
#pragma once

#include "server/core/http/exchange.h"

/* Takes the connection, and gives the head of the exchange's reply. */
struct bytes wire_take(struct ctx *c, struct exchange *x);
MUST_USE bool wire_write(struct ctx *c, struct request *r, struct bytes data);
/* After the handler: ends a connection that was taken, or whose request has not been read to its end. It also
 * sends a large reply, whose memory so counts against its sender until the client has taken it. */
void wire_finish(struct exchange *x);
