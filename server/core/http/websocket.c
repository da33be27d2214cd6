#include "server/core/http/websocket.h"

#include "base/crypto.h"
#include "server/core/http/transfer.h"
#include "server/core/http/visitor.h"
#include "server/core/http/wire.h"

#include <errno.h>
#include <openssl/sha.h>
#include <strings.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_BYTES = 16, STALL_MS = 60000, READS_PER_TURN = 32 };

struct websocket {
    struct request *r;
    wslay_event_context_ptr events;
    /* During websocket_receive. */
    struct ctx *c;
    websocket_receiver *receiver;
    void *state;
    int reads_left;
};

bool request_is_websocket(struct request *r)
{
    return strcasecmp(or_empty(input_header(r, "upgrade")), "websocket") == 0;
}

bool websocket_check(struct ctx *c, struct request *r)
{
    struct bytes key;

    /* Any site's page can open a socket with this site's cookie. */
    if (!visitor_is_on_this_site(r) || (!r->is_api && !input_header(r, "origin")))
        return fail(c, E_FORBIDDEN, "This connection was not opened by a page of this site.");
    return (text_equal(input_header(r, "sec-websocket-version"), "13") && !request_is_head(r)
            && base64_decode(c, or_empty(input_header(r, "sec-websocket-key")), &key) && key.size == KEY_BYTES)
        || fail(c, E_MALFORMED, "This is no WebSocket handshake of version 13.");
}

static ssize_t outcome(wslay_event_context_ptr events, ssize_t size)
{
    if (size > 0)
        return size;
    wslay_event_set_error(events, size < 0 && errno == EAGAIN ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

/* libwslay reads until it would block, which a client could put off for ever. */
static ssize_t on_read(wslay_event_context_ptr events, uint8_t *data, size_t size, int flags, void *state)
{
    struct websocket *socket = state;

    errno = EAGAIN;
    return outcome(events, socket->reads_left-- > 0 ? recv(websocket_fd(socket), data, size, MSG_DONTWAIT) : -1);
}

static ssize_t on_write(wslay_event_context_ptr events, const uint8_t *data, size_t size, int flags, void *socket)
{
    return outcome(events, send(websocket_fd(socket), data, size,
                                MSG_NOSIGNAL | MSG_DONTWAIT | (flags & WSLAY_MSG_MORE ? MSG_MORE : 0)));
}

static void on_message(wslay_event_context_ptr events, const struct wslay_event_on_msg_recv_arg *message, void *state)
{
    struct websocket *socket = state;

    if (!wslay_is_ctrl_frame(message->opcode) && message->msg_length && !socket->c->error.code)
        socket->receiver(socket->c, socket->state, message->opcode == WSLAY_TEXT_FRAME,
                         (struct bytes){(const char *)message->msg, message->msg_length});
}

static void free_events(void *events)
{
    wslay_event_context_free(events);
}

bool websocket_accept(struct ctx *c, struct request *r, struct websocket **socket)
{
    static const struct wslay_event_callbacks callbacks = {on_read, on_write, .on_msg_recv_callback = on_message};
    const char *key = CONCAT(c, input_header(r, "sec-websocket-key"), ACCEPT_SUFFIX);
    unsigned char digest[SHA_DIGEST_LENGTH];

    *socket = NEW(c, struct websocket, 1);
    (*socket)->r = r;
    if (wslay_event_context_server_init(&(*socket)->events, &callbacks, *socket) != 0
        || !SHA1((const unsigned char *)key, strlen(key), digest))
        return fail(c, E_INTERNAL, "Cannot make a WebSocket.");
    arena_defer(&c->arena, free_events, (*socket)->events);
    wslay_event_config_set_max_recv_msg_length((*socket)->events, WEBSOCKET_MAX_MESSAGE_BYTES);
    reply_header(r, "upgrade", "websocket");
    reply_header(r, "sec-websocket-accept", base64_encode(c, (struct bytes){(char *)digest, sizeof digest}, BASE64));
    return reply_empty(r, 101) && wire_write(c, r, wire_take(c, r->x));
}

int websocket_fd(const struct websocket *socket)
{
    return socket->r->x->wire.fd;
}

static bool fail_closed(struct ctx *c)
{
    return fail(c, E_MALFORMED, "The client has closed the connection.");
}

static bool flush(struct ctx *c, struct websocket *socket)
{
    while (wslay_event_send(socket->events) == 0) {
        struct pollfd client = {websocket_fd(socket), POLLOUT, 0};
        if (!wslay_event_want_write(socket->events))
            return true;
        if (!request_poll(c, socket->r, &client, 1, STALL_MS) || !client.revents)
            break;
    }
    return fail_closed(c);
}

bool websocket_receive(struct ctx *c, struct websocket *socket, websocket_receiver *receiver, void *state)
{
    *socket = (struct websocket){socket->r, socket->events, c, receiver, state, READS_PER_TURN};
    return (wslay_event_recv(socket->events) == 0 || fail_closed(c)) && !c->error.code && flush(c, socket)
        && (wslay_event_want_read(socket->events) || fail_closed(c));
}

static bool queue(struct websocket *socket, bool is_text, struct bytes message)
{
    return wslay_event_queue_msg(socket->events,
                                 &(struct wslay_event_msg){is_text ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME,
                                                           (const uint8_t *)message.data, message.size})
        == 0;
}

bool websocket_send(struct ctx *c, struct websocket *socket, bool is_text, struct bytes message)
{
    return (queue(socket, is_text, message) || fail_closed(c)) && flush(c, socket);
}

/* libwslay sends a closing frame ahead of what is queued, so the text goes out first. */
void websocket_close(struct websocket *socket, const char *text)
{
    if (queue(socket, true, bytes_of(text)) && wslay_event_send(socket->events) == 0
        && wslay_event_queue_close(socket->events, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0) == 0)
        wslay_event_send(socket->events);
}
