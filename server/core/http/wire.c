#include "server/core/http/wire.h"

#include "base/clock.h"
#include "server/core/http/long_pool.h"
#include "server/core/http/transfer.h"

#include <errno.h>
#include <sys/socket.h>

enum { STALL_MS = 60000, LINGER_MS = 30000, STRANGERS_LINGER_MS = 2000, TICK_MS = 250, LARGE_REPLY_BYTES = 256 * 1024 };

struct bytes wire_take(struct ctx *c, struct exchange *x)
{
    struct buffer head = buffer_new(c);

    x->wire.is_taken = true;
    exchange_add_header(x, "connection", x->status == 101 ? "Upgrade" : "close");
    buffer_format(&head, "HTTP/1.1 %d %s\r\ndate: %s\r\n", x->status, exchange_reason(x),
                  clock_format(c, clock_now(), HTTP_DATE));
    for (const struct header *header = exchange_finish_headers(x); header; header = header->next)
        buffer_format(&head, "%s: %s\r\n", header->name, header->value);
    buffer_add(&head, "\r\n");
    return buffer_bytes(&head);
}

bool wire_write(struct ctx *c, struct request *r, struct bytes data)
{
    while (data.size) {
        struct pollfd client = {r->x->wire.fd, POLLOUT, 0};
        if (!request_poll(c, r, &client, 1, STALL_MS))
            return false;
        ssize_t sent = send(client.fd, data.data, data.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && (errno != EAGAIN || !client.revents))
            return fail(c, E_MALFORMED, "The client has stopped reading.");
        if (sent > 0)
            data = (struct bytes){data.data + sent, data.size - (size_t)sent};
    }
    return true;
}

/* Closing a socket that has unread input resets it, and the client might then never see the reply. */
static void linger(const struct exchange *x)
{
    int64_t deadline_ms = clock_monotonic_ms() + (x->person_id ? LINGER_MS : STRANGERS_LINGER_MS);
    char unwanted[16 * 1024];

    while (clock_monotonic_ms() < deadline_ms && !long_pool_is_winding_down()) {
        ssize_t got = recv(x->wire.fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return;
        if (got < 0)
            poll(&(struct pollfd){x->wire.fd, POLLIN, 0}, 1, TICK_MS);
    }
}

static bool send_soon(const struct exchange *x, struct bytes data)
{
    int64_t deadline_ms = clock_monotonic_ms() + STALL_MS;

    while (data.size && clock_monotonic_ms() < deadline_ms) {
        ssize_t sent = send(x->wire.fd, data.data, data.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && (errno != EAGAIN || long_pool_is_winding_down()))
            return false;
        if (sent < 0)
            poll(&(struct pollfd){x->wire.fd, POLLOUT, 0}, 1, TICK_MS);
        else
            data = (struct bytes){data.data + sent, data.size - (size_t)sent};
    }
    return !data.size;
}

void wire_finish(struct exchange *x)
{
    if (!x->wire.is_taken && !x->wire.unread && x->reply_body.size < LARGE_REPLY_BYTES)
        return;
    if (!x->wire.is_taken) {
        exchange_add_header(x, "content-length", text_of_int(&x->memory, (int64_t)x->reply_body.size));
        if (send_soon(x, wire_take(&x->memory, x)) && !text_equal(x->method, "HEAD"))
            send_soon(x, x->reply_body);
    }
    shutdown(x->wire.fd, SHUT_WR);
    if (x->wire.unread || x->status == 101)
        linger(x);
}
