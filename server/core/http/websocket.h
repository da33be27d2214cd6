/* The server's side of a WebSocket, on libwslay. It is for the LONG pool, between wait_begin and wait_end. */
#pragma once

#include "server/core/http/route.h"

enum { WEBSOCKET_MAX_MESSAGE_BYTES = 128 * 1024 };

struct websocket;
typedef bool websocket_receiver(struct ctx *c, void *state, bool is_text, struct bytes message);

bool request_is_websocket(struct request *r);
/* Whether the handshake is sound, and a browser's comes from a page of this site. Call it before anything is done. */
MUST_USE bool websocket_check(struct ctx *c, struct request *r);
/* Completes the handshake. The socket lives as long as `c`. */
MUST_USE bool websocket_accept(struct ctx *c, struct request *r, struct websocket **socket);
int websocket_fd(const struct websocket *socket);
/* Hands on each whole message that has come, without waiting for more. Fails once the client has closed. */
MUST_USE bool websocket_receive(struct ctx *c, struct websocket *socket, websocket_receiver *receiver, void *state);
MUST_USE bool websocket_send(struct ctx *c, struct websocket *socket, bool is_text, struct bytes message);
/* Sends a last text and the closing frame, if the client takes them at once. */
void websocket_close(struct websocket *socket, const char *text);
