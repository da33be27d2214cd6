#include "server/core/proxy/connection.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>

#define HOP_BY_HOP "connection keep-alive proxy- te trailer upgrade"

enum { HEAD_MS = 20000, CONNECT_MS = 10000, LINGER_MS = 5000, HEARTBEAT_BYTES = 64, MAX_INTERIM_REPLIES = 4 };

static void leave_target(struct proxy_connection *connection)
{
    if (connection->up.to >= 0) {
        close(connection->up.to);
        connection->policy->count(connection->grant.target_id, -1);
    }
    connection->up = (struct flow){connection->up.from, -1};
    connection->down.from = -1;
}

static void answer(struct proxy_connection *connection, struct head *head, const char *sentence)
{
    struct ctx *c = &connection->memory;
    const char *text = text_format(c, "%s\n", sentence);

    head->version = "HTTP/1.1";
    head->reason = head->status < 400 ? "Redirect" : "Error";
    if (head->status == 401)
        head_add(c, head, "www-authenticate", "Bearer");
    head_add(c, head, "content-type", "text/plain; charset=utf-8");
    head_add(c, head, "content-length", text_format(c, "%zu", strlen(text)));
    head_add(c, head, "x-content-type-options", "nosniff");
    head_add(c, head, "cache-control", "no-store");
    head_add(c, head, "connection", "close");
    leave_target(connection);
    connection->down.head =
        bytes_of(text_format(c, "%s%s", head_write(c, head).data, connection->is_head_only ? "" : text));
    connection->stage = ANSWERING;
    connection->deadline_ms = clock_monotonic_ms() + LINGER_MS;
}

static void refuse_with(struct proxy_connection *connection, struct head *head, const char *sentence)
{
    if (connection->down.head.size || connection->stage > READING_REPLY) /* part of a reply has gone out */
        connection->stage = CLOSED;
    else
        answer(connection, head, sentence);
}

static void refuse(struct proxy_connection *connection, int status, const char *sentence)
{
    refuse_with(connection, &(struct head){.status = status}, sentence);
}

static void report_error(struct proxy_connection *connection)
{
    static const int statuses[E_INTERNAL + 1] = {[E_MALFORMED] = 400, [E_UNAUTHENTICATED] = 401, [E_FORBIDDEN] = 403,
                                                 [E_NOT_FOUND] = 404, [E_THROTTLED] = 429,       [E_UNAVAILABLE] = 503};
    struct error error = recover(&connection->memory);

    if (statuses[error.code]) {
        struct head head = {.status = statuses[error.code]};
        if (error.retry_after_seconds)
            head_add(&connection->memory, &head, "retry-after",
                     text_of_int(&connection->memory, error.retry_after_seconds));
        refuse_with(connection, &head, error.message);
        return;
    }
    log_error("The relay: %s", or_empty(error.message));
    refuse(connection, 500, "The portal has a fault. Its log holds the details for an admin.");
}

static bool connect_target(struct proxy_connection *connection)
{
    struct addrinfo *address, hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};

    if (getaddrinfo(connection->grant.address, text_of_int(&connection->memory, connection->grant.port), &hints,
                    &address))
        return false;

    int target = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (target >= 0) {
        connection->up.to = connection->down.from = target;
        connection->policy->count(connection->grant.target_id, 1);
        flow_tune(target);
    }
    bool ok = target >= 0 && (connect(target, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS);
    freeaddrinfo(address);
    return ok;
}

static bool is_websocket(const struct head *head)
{
    return strcasecmp(or_empty(head_value(head, "upgrade")), "websocket") == 0;
}

static void set_connection(struct ctx *c, struct head *head, bool is_upgrade)
{
    head_remove(c, head, HOP_BY_HOP);
    head_add(c, head, "Connection", is_upgrade ? "Upgrade" : "close");
    if (is_upgrade)
        head_add(c, head, "Upgrade", "websocket");
}

static bool take_request(struct proxy_connection *connection)
{
    struct ctx *c = &connection->memory;
    struct head request, own = {0};

    if (!head_read_request(c, buffer_bytes(&connection->incoming), &request))
        return false;
    connection->is_head_only = text_equal(request.method, "HEAD");
    if (!body_begin(c, &request, &connection->up.body))
        return false;
    connection->wants_upgrade = is_websocket(&request) && connection->up.body.state == BODY_OVER;
    set_connection(c, &request, connection->wants_upgrade);
    if (!connection->policy->admit(c, &request, &connection->grant, &own))
        return false;
    if (own.status) {
        answer(connection, &own, "");
    } else if (!connection->has_room_for(connection->grant.person_id)) {
        return fail(c, E_THROTTLED, "You have too many connections to apps open.");
    } else if (!connect_target(connection)) {
        refuse(connection, 502, connection->policy->no_answer);
    } else {
        buffer_clear(&connection->incoming);
        connection->up.head = head_write(c, &request);
        connection->stage = READING_REPLY;
        connection->deadline_ms = clock_monotonic_ms() + CONNECT_MS;
    }
    return true;
}

static bool take_reply(struct proxy_connection *connection)
{
    struct ctx *c = &connection->memory;
    struct head reply;

    if (!head_read_reply(c, buffer_bytes(&connection->incoming), &reply))
        return false;

    bool is_upgrade = reply.status == 101, is_interim = reply.status < 200 && !is_upgrade;
    if ((is_upgrade && !(connection->wants_upgrade && is_websocket(&reply)))
        || (is_interim && ++connection->interim_replies > MAX_INTERIM_REPLIES))
        return false;
    if (is_interim) {
        reply.fields = NULL;
    } else {
        set_connection(c, &reply, is_upgrade);
        connection->policy->filter_reply(c, &reply);
        connection->down.body.state = BODY_ENDLESS;
        connection->stage = PASSING;
    }
    if (is_upgrade)
        connection->up.body.state = BODY_ENDLESS;
    connection->down.head = head_write(c, &reply);
    buffer_clear(&connection->incoming);
    return true;
}

static void await_request(struct proxy_connection *connection)
{
    enum progress progress = flow_read_head(&connection->incoming, connection->up.from);

    if (progress == SOURCE_ENDED)
        connection->stage = CLOSED;
    else if (progress == BROKEN)
        refuse(connection, 431, "The address and headers of the request are too long.");
    else if (progress == DONE && !take_request(connection))
        report_error(connection);
}

static void await_reply(struct proxy_connection *connection)
{
    enum progress progress = flow_send_head(&connection->down);

    if (progress == DONE)
        progress = flow_read_head(&connection->incoming, connection->down.from);
    if (progress == SINK_ENDED)
        connection->stage = CLOSED;
    else if (progress == SOURCE_ENDED)
        refuse(connection, 502, connection->policy->no_answer);
    else if (progress == BROKEN || (progress == DONE && !take_reply(connection)))
        refuse(connection, 502, "The app's answer is not valid HTTP.");
    else if (progress == DONE)
        connection->down.is_blocked = true; /* so that the new head is sent when there is room */
}

static void move_up(struct proxy_connection *connection)
{
    size_t moved = 0;
    enum progress progress = flow_pass(&connection->up, &moved);

    if (moved > HEARTBEAT_BYTES && connection->up.body.state == BODY_ENDLESS)
        connection->policy->note_message(&connection->grant);
    if (progress == SOURCE_ENDED)
        connection->stage = CLOSED;
    else if (progress == BROKEN)
        refuse(connection, 400, "The chunks of the request are not valid.");
    else if (progress == SINK_ENDED) /* its answer may yet be there to read */
        connection->up = (struct flow){connection->up.from, connection->up.to};
    if (connection->stage <= PASSING && !connection->up.head.size)
        connection->deadline_ms = 0;
}

/* Closing at once, with some of the request unread, would reset the connection and lose the reply. */
static void linger(struct proxy_connection *connection)
{
    leave_target(connection);
    shutdown(connection->down.to, SHUT_WR);
    connection->down.is_blocked = false;
    connection->stage = LINGERING;
    connection->deadline_ms = clock_monotonic_ms() + LINGER_MS;
}

static void move_down(struct proxy_connection *connection)
{
    size_t moved = 0;
    enum progress progress =
        connection->stage == ANSWERING ? flow_send_head(&connection->down) : flow_pass(&connection->down, &moved);

    if (progress == SINK_ENDED)
        connection->stage = CLOSED;
    else if (progress == (connection->stage == ANSWERING ? DONE : SOURCE_ENDED))
        linger(connection);
    if (!connection->up.head.size && !connection->down.head.size) {
        ctx_close(&connection->memory);
        connection->memory = (struct ctx){0};
    }
}

void connection_advance(struct proxy_connection *connection)
{
    if (connection->stage == READING_REQUEST)
        await_request(connection);
    if (connection->stage != READING_REQUEST && connection->stage != CLOSED)
        move_up(connection);
    if (connection->stage == READING_REPLY)
        await_reply(connection);
    if (connection->stage == PASSING || connection->stage == ANSWERING)
        move_down(connection);
}

void connection_watch(const struct proxy_connection *connection, struct pollfd *entries)
{
    const struct flow *up = &connection->up, *down = &connection->down;
    short client = (short)((up->is_blocked ? POLLRDHUP : POLLIN) | (down->is_blocked ? POLLOUT : 0));
    short target = (short)((down->is_blocked ? 0 : POLLIN) | (up->is_blocked ? POLLOUT : 0));

    entries[0] = (struct pollfd){up->from, client};
    entries[1] = (struct pollfd){target ? up->to : -1, target};
}

void connection_begin(struct proxy_connection *connection, int client, struct db *db)
{
    flow_tune(client);
    connection->memory.db = db;
    connection->incoming = buffer_new(&connection->memory);
    connection->up = (struct flow){client, -1};
    connection->down = (struct flow){-1, client};
    connection->deadline_ms = clock_monotonic_ms() + HEAD_MS;
}

void connection_time_out(struct proxy_connection *connection)
{
    if (connection->stage != READING_REPLY) {
        connection->stage = CLOSED;
        return;
    }
    refuse(connection, 504, connection->policy->no_answer);
    connection_advance(connection);
}

void connection_end(struct proxy_connection *connection)
{
    leave_target(connection);
    close(connection->up.from);
    ctx_close(&connection->memory);
}
