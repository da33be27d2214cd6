#include "server/core/http/wire.h"

#include "base/clock.h"
#include "server/core/http/long_pool.h"
#include "server/core/http/transfer.h"

#include <errno.h>
#include <sys/socket.h>

enum { STALL_MS = 60000, LINGER_MS = 30000, STRANGERS_LINGER_MS = 2000, TICK_MS = 250 };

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

void wire_finish(struct exchange *x)
{
    if (!x->wire.is_taken && !x->wire.unread)
        return;
    if (!x->wire.is_taken) { /* a short refusal, which an empty socket has room for */
        exchange_add_header(x, "content-length", text_of_int(&x->memory, (int64_t)x->reply_body.size));
        struct bytes head = wire_take(&x->memory, x);
        send(x->wire.fd, head.data, head.size, MSG_NOSIGNAL | MSG_MORE);
        send(x->wire.fd, x->reply_body.data, x->reply_body.size, MSG_NOSIGNAL);
    }
    shutdown(x->wire.fd, SHUT_WR);
    if (x->wire.unread || x->status == 101)
        linger(x);
}
