#include "fuzz.h"

#include "base/file.h"
#include "server/core/http/exchange.h"
#include "server/core/http/site.h"
#include "server/core/http/transfer.h"
#include "server/core/http/websocket.h"
#include "server/core/http/wire.h"

#include <sys/socket.h>

/* Nothing waits for the client: the handshake's reply is dropped, and a client that reads no more is gone. */
bool request_poll(struct ctx *c, struct request *r, struct pollfd *fds, nfds_t count, int64_t timeout_ms)
{
    return true;
}

bool wire_write(struct ctx *c, struct request *r, struct bytes data)
{
    return true;
}

static bool take(struct ctx *c, void *state, bool is_text, struct bytes message)
{
    const char *copy = text_from(c, message.data, message.size);

    require(message.size && (!is_text || strlen(copy) < message.size || text_is_utf8(copy, message.size)));
    *(size_t *)state += message.size;
    return true;
}

void fuzz(struct ctx *c, struct bytes input)
{
    struct header key = {"sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="};
    struct exchange x = {.method = "GET", .path = "/", .headers = &key};
    struct request r = {c, .x = &x};
    struct websocket *socket;
    size_t taken = 0;
    int ends[2];

    site.url = "http://localhost";
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    x.wire.fd = file_own(c, ends[1]);
    require(write(file_own(c, ends[0]), input.data, input.size) == (ssize_t)input.size
            && shutdown(ends[0], SHUT_WR) == 0);
    require(websocket_accept(c, &r, &socket));
    for (size_t turn = 0; websocket_receive(c, socket, take, &taken); turn++)
        require(turn <= input.size);
    require(taken <= input.size);
    websocket_close(socket, "{}");
    ctx_close(&x.memory);
}
