#include "server/core/proxy/flow.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

enum { MAX_HEAD_BYTES = 32 * 1024, SOCKET_BUFFER_BYTES = 256 * 1024, KEEPALIVE_SECONDS = 60, PARTS_PER_TURN = 8 };
enum { UNREAD_MS = 10 * 60 * 1000 };

/* Bytes are only looked at here. They leave their socket once the other has accepted them. */
static char window[64 * 1024];

void flow_tune(int socket)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS},
        {IPPROTO_TCP, TCP_USER_TIMEOUT, UNREAD_MS},
        {SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES},
        {SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES},
    };

    for (size_t i = 0; i < COUNT(options); i++)
        setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* 0 bytes and WAITING, or SOURCE_ENDED, when there are none. */
static enum progress peek(int socket, size_t *size)
{
    ssize_t count = recv(socket, window, sizeof window, MSG_PEEK);

    *size = count > 0 ? (size_t)count : 0;
    return count > 0 ? DONE : count < 0 && errno == EAGAIN ? WAITING : SOURCE_ENDED;
}

static void consume(int socket, size_t size)
{
    (void)recv(socket, window, size, MSG_TRUNC);
}

static enum progress put(struct flow *flow, const char *data, size_t *size)
{
    ssize_t count = send(flow->to, data, *size, MSG_NOSIGNAL);

    if (count < 0 && errno != EAGAIN)
        return SINK_ENDED;
    flow->is_blocked = count < (ssize_t)*size;
    *size = count > 0 ? (size_t)count : 0;
    return flow->is_blocked ? WAITING : DONE;
}

enum progress flow_send_head(struct flow *flow)
{
    size_t size = flow->head.size;
    enum progress progress = size ? put(flow, flow->head.data, &size) : DONE;

    if (size && progress != SINK_ENDED)
        flow->head = (struct bytes){flow->head.data + size, flow->head.size - size};
    return progress;
}

enum progress flow_pass(struct flow *flow, size_t *moved)
{
    enum progress progress = flow_send_head(flow);
    size_t size;

    flow->is_blocked = progress == WAITING;
    for (int i = 0; i < PARTS_PER_TURN && progress == DONE && (progress = peek(flow->from, &size)) == DONE; i++) {
        struct body trial = flow->body;

        if (flow->body.state != BODY_OVER) {
            if (!body_follow(&trial, window, &size))
                return BROKEN;
            if ((progress = put(flow, window, &size)) == SINK_ENDED || !body_follow(&flow->body, window, &size))
                return SINK_ENDED;
            *moved += size;
        }
        if (size)
            consume(flow->from, size);
    }
    return progress;
}

enum progress flow_read_head(struct buffer *head, int socket)
{
    size_t size, taken = 0;
    enum progress progress = peek(socket, &size);

    if (progress != DONE)
        return progress;
    for (progress = WAITING; taken < size && progress == WAITING;) {
        buffer_add_char(head, window[taken++]);
        if (head->size >= 4 && memcmp(head->data + head->size - 4, "\r\n\r\n", 4) == 0)
            progress = DONE;
        else if (head->size >= MAX_HEAD_BYTES)
            progress = BROKEN;
    }
    consume(socket, taken);
    return progress;
}
