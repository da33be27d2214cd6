#include "server/core/http/transfer.h"

#include "base/clock.h"
#include "server/core/http/long_pool.h"
#include "server/core/http/visitor.h"
#include "server/core/http/wire.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { RECHECK_MS = 1000, TICK_MS = 250, IDLE_MS = 60000, PART_BYTES = 128 * 1024 };

void request_also_check(struct request *r, bool (*check)(struct ctx *c, void *state), void *state)
{
    r->recheck.also = check;
    r->recheck.state = state;
}

static bool check_may_go_on(struct ctx *c, struct request *r)
{
    int64_t now_ms = clock_monotonic_ms();

    if (long_pool_is_winding_down())
        return fail(c, E_UNAVAILABLE, "The portal is stopping. Try again in a moment.");
    if (!r->recheck.credential) {
        r->recheck.credential = request_credential_name(r);
        r->recheck.done_ms = now_ms;
    }
    if (now_ms - r->recheck.done_ms < RECHECK_MS)
        return true;
    r->recheck.done_ms = now_ms;

    struct ctx step = ctx_child(c);
    wait_end(&step, true);
    bool ok = authenticator->still_holds(&step, r->recheck.credential)
           && (!r->recheck.also || r->recheck.also(&step, r->recheck.state));
    wait_begin(&step);
    return ctx_return(c, &step, ok);
}

bool request_poll(struct ctx *c, struct request *r, struct pollfd *fds, nfds_t count, int64_t timeout_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + timeout_ms;

    while (check_may_go_on(c, r)) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (poll(fds, count, (int)MAX(MIN(left_ms, TICK_MS), 0)) > 0 || left_ms <= 0)
            return true;
    }
    return false;
}

int64_t body_size(struct request *r)
{
    return (int64_t)r->x->body.size + r->x->wire.unread;
}

bool body_read(struct ctx *c, struct request *r, struct bytes *part)
{
    struct exchange *x = r->x;

    *part = (struct bytes){x->body.data, MIN(x->body.size, PART_BYTES)};
    x->body = (struct bytes){x->body.data + part->size, x->body.size - part->size};
    if (part->size || !x->wire.unread)
        return true;
    if (x->wire.awaits_go_on && !wire_write(c, r, bytes_of("HTTP/1.1 100 Continue\r\n\r\n")))
        return false;
    x->wire.awaits_go_on = false;

    char *data = arena_take(&c->arena, PART_BYTES);
    for (;;) {
        struct pollfd client = {x->wire.fd, POLLIN, 0};
        if (!request_poll(c, r, &client, 1, IDLE_MS))
            return false;
        ssize_t got = recv(client.fd, data, (size_t)MIN(x->wire.unread, PART_BYTES), MSG_DONTWAIT);
        if (got > 0) {
            x->wire.unread -= got;
            *part = (struct bytes){data, (size_t)got};
            return true;
        }
        if (got == 0 || errno != EAGAIN || !client.revents)
            return fail(c, E_MALFORMED, "The request's body stopped before its end.");
    }
}

bool request_is_head(const struct request *r)
{
    return text_equal(r->x->method, "HEAD");
}

bool reply_begin(struct ctx *c, struct request *r, int status, const char *content_type, int64_t size)
{
    struct exchange *x = r->x;

    exchange_reply(x, status, content_type, bytes_of(""));
    exchange_add_header(x, "cache-control", "no-store");
    x->wire.is_chunked = size < 0 && !x->wire.is_old && !request_is_head(r);
    if (size >= 0)
        exchange_add_header(x, "content-length", text_of_int(c, size));
    else if (x->wire.is_chunked)
        exchange_add_header(x, "transfer-encoding", "chunked");
    return wire_write(c, r, wire_take(c, x));
}

bool reply_write(struct ctx *c, struct request *r, struct bytes part)
{
    if (!r->x->wire.is_chunked || !part.size)
        return wire_write(c, r, part);
    return wire_write(c, r, bytes_of(text_format(c, "%zx\r\n", part.size))) && wire_write(c, r, part)
        && wire_write(c, r, bytes_of("\r\n"));
}

bool reply_end(struct ctx *c, struct request *r)
{
    return !r->x->wire.is_chunked || wire_write(c, r, bytes_of("0\r\n\r\n"));
}
