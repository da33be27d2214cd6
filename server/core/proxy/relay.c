#include "server/core/proxy/relay.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/core/http/listener.h"
#include "server/core/proxy/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TURN_MS = 200, RECHECK_MS = 2000, ACCEPTS_PER_TURN = 64, SHARES = 4 };

static const struct relay_policy *policy;
static int listener;
static struct proxy_connection **connections;
static struct pollfd *watched; /* two for each connection, then the listener */
static size_t count, capacity;
static int64_t rechecked_ms, accepts_again_ms;

bool relay_open(struct ctx *c, const char *address, int64_t max_connections, const struct relay_policy *chosen)
{
    policy = chosen;
    capacity = (size_t)max_connections;
    connections = NEW(c, struct proxy_connection *, capacity);
    watched = NEW(c, struct pollfd, 2 * capacity + 1);
    return listen_on(c, address, SOCK_NONBLOCK, &listener);
}

static bool has_room_for(int64_t person_id)
{
    size_t own = 0;

    for (size_t i = 0; i < count; i++)
        own += connections[i]->up.to >= 0 && connections[i]->grant.person_id == person_id;
    return own * SHARES < capacity;
}

static void turn_away(int client)
{
    static const char reply[] =
        "HTTP/1.1 503 Error\r\nconnection: close\r\n\r\nToo many connections to apps are open.\n";
    static int64_t logs_again_ms;

    if (clock_monotonic_ms() >= logs_again_ms) {
        log_warning("All %zu connections to apps are in use. Raise [apps] max_connections.", capacity);
        logs_again_ms = clock_monotonic_ms() + 1000 * MINUTE;
    }
    (void)send(client, reply, sizeof reply - 1, MSG_NOSIGNAL);
    shutdown(client, SHUT_WR);
    close(client);
}

static void accept_clients(struct ctx *c)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (client < 0) {
            if (errno == EMFILE || errno == ENFILE)
                accepts_again_ms = clock_monotonic_ms() + TURN_MS;
            return;
        }
        if (count == capacity) {
            turn_away(client);
            continue;
        }

        struct proxy_connection *connection = connections[count++] = malloc(sizeof *connection);
        if (!connection)
            abort();
        *connection = (struct proxy_connection){.policy = policy, .has_room_for = has_room_for};
        connection_begin(connection, client, c->db);
    }
}

static bool is_still_allowed(struct ctx *c, const struct proxy_connection *connection)
{
    struct ctx step = ctx_child(c);
    bool is_allowed = connection->up.to < 0 || policy->recheck(&step, &connection->grant);

    ctx_close(&step);
    return is_allowed;
}

static void serve(struct proxy_connection *connection, const struct pollfd *entries, int64_t now_ms)
{
    /* While its upload is held back nothing reads from a client, so its going would not be seen otherwise. */
    if (connection->up.is_blocked && (entries[0].revents & (POLLRDHUP | POLLHUP | POLLERR)))
        connection->stage = CLOSED;
    else if (entries[0].revents || entries[1].revents)
        connection_advance(connection);
    if (connection->deadline_ms && now_ms > connection->deadline_ms)
        connection_time_out(connection);
}

void relay_turn(struct ctx *c)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        connection_watch(connections[i], watched + 2 * i);

    struct pollfd *entrance = &watched[2 * count];
    *entrance = (struct pollfd){clock_monotonic_ms() >= accepts_again_ms ? listener : -1, POLLIN};
    if (poll(watched, 2 * count + 1, TURN_MS) < 0)
        return;

    int64_t now_ms = clock_monotonic_ms();
    bool is_recheck_due = now_ms - rechecked_ms >= RECHECK_MS;
    if (is_recheck_due)
        rechecked_ms = now_ms;
    for (size_t i = 0; i < count; i++) {
        if (is_recheck_due && !is_still_allowed(c, connections[i]))
            connections[i]->stage = CLOSED;
        else
            serve(connections[i], watched + 2 * i, now_ms);
    }
    for (size_t i = 0; i < count; i++) {
        if (connections[i]->stage == CLOSED) {
            connection_end(connections[i]);
            free(connections[i]);
        } else {
            connections[kept++] = connections[i];
        }
    }
    count = kept;
    if (entrance->revents)
        accept_clients(c);
}
