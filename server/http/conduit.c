#include "server/http/conduit.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>

#define HOP_BY_HOP "connection keep-alive proxy- te trailer upgrade"

enum { HEAD_MS = 20000, CONNECT_MS = 10000, LINGER_MS = 5000, HEARTBEAT_BYTES = 64, MAX_INTERIM_REPLIES = 4 };

static void leave_target(struct conduit *conduit)
{
    if (conduit->up.to >= 0) {
        close(conduit->up.to);
        conduit->policy->count(conduit->passage.target_id, -1);
    }
    conduit->up = (struct flow){conduit->up.from, -1};
    conduit->down.from = -1;
}

static void answer(struct conduit *conduit, struct head *head, const char *sentence)
{
    struct ctx *c = &conduit->memory;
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
    leave_target(conduit);
    conduit->down.head = bytes_of(text_format(c, "%s%s", head_write(c, head).data, conduit->is_head_only ? "" : text));
    conduit->stage = ANSWERING;
    conduit->deadline_ms = clock_monotonic_ms() + LINGER_MS;
}

static void refuse(struct conduit *conduit, int status, const char *sentence)
{
    if (conduit->down.head.size || conduit->stage > READING_REPLY) /* part of a reply has gone out */
        conduit->stage = CLOSED;
    else
        answer(conduit, &(struct head){.status = status}, sentence);
}

static void report_error(struct conduit *conduit)
{
    static const int statuses[E_INTERNAL + 1] = {[E_MALFORMED] = 400, [E_UNAUTHENTICATED] = 401, [E_FORBIDDEN] = 403,
                                                 [E_NOT_FOUND] = 404, [E_THROTTLED] = 429,       [E_UNAVAILABLE] = 503};
    struct error error = recover(&conduit->memory);

    if (statuses[error.code]) {
        refuse(conduit, statuses[error.code], error.message);
        return;
    }
    log_error("The relay: %s", or_empty(error.message));
    refuse(conduit, 500, "The portal has a fault. Its log holds the details for an admin.");
}

static bool connect_target(struct conduit *conduit)
{
    struct addrinfo *address, hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};

    if (getaddrinfo(conduit->passage.address, text_of_int(&conduit->memory, conduit->passage.port), &hints, &address))
        return false;

    int target = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (target >= 0) {
        conduit->up.to = conduit->down.from = target;
        conduit->policy->count(conduit->passage.target_id, 1);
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

static bool take_request(struct conduit *conduit)
{
    struct ctx *c = &conduit->memory;
    struct head request, own = {0};

    if (!head_read_request(c, buffer_bytes(&conduit->incoming), &request))
        return false;
    conduit->is_head_only = text_equal(request.method, "HEAD");
    if (!body_begin(c, &request, &conduit->up.body))
        return false;
    conduit->wants_upgrade = is_websocket(&request) && conduit->up.body.state == BODY_OVER;
    set_connection(c, &request, conduit->wants_upgrade);
    if (!conduit->policy->admit(c, &request, &conduit->passage, &own))
        return false;
    if (own.status) {
        answer(conduit, &own, "");
    } else if (!conduit->has_room_for(conduit->passage.person_id)) {
        return fail(c, E_THROTTLED, "You have too many connections to apps open.");
    } else if (!connect_target(conduit)) {
        refuse(conduit, 502, conduit->policy->no_answer);
    } else {
        buffer_clear(&conduit->incoming);
        conduit->up.head = head_write(c, &request);
        conduit->stage = READING_REPLY;
        conduit->deadline_ms = clock_monotonic_ms() + CONNECT_MS;
    }
    return true;
}

static bool take_reply(struct conduit *conduit)
{
    struct ctx *c = &conduit->memory;
    struct head reply;

    if (!head_read_reply(c, buffer_bytes(&conduit->incoming), &reply))
        return false;

    bool is_upgrade = reply.status == 101, is_interim = reply.status < 200 && !is_upgrade;
    if ((is_upgrade && !(conduit->wants_upgrade && is_websocket(&reply)))
        || (is_interim && ++conduit->interim_replies > MAX_INTERIM_REPLIES))
        return false;
    if (is_interim) {
        reply.fields = NULL;
    } else {
        set_connection(c, &reply, is_upgrade);
        conduit->policy->filter_reply(c, &reply);
        conduit->down.body.state = BODY_ENDLESS;
        conduit->stage = PASSING;
    }
    if (is_upgrade)
        conduit->up.body.state = BODY_ENDLESS;
    conduit->down.head = head_write(c, &reply);
    buffer_clear(&conduit->incoming);
    return true;
}

static void await_request(struct conduit *conduit)
{
    enum progress progress = flow_read_head(&conduit->incoming, conduit->up.from);

    if (progress == SOURCE_ENDED)
        conduit->stage = CLOSED;
    else if (progress == BROKEN)
        refuse(conduit, 431, "The address and headers of the request are too long.");
    else if (progress == DONE && !take_request(conduit))
        report_error(conduit);
}

static void await_reply(struct conduit *conduit)
{
    enum progress progress = flow_send_head(&conduit->down);

    if (progress == DONE)
        progress = flow_read_head(&conduit->incoming, conduit->down.from);
    if (progress == SINK_ENDED)
        conduit->stage = CLOSED;
    else if (progress == SOURCE_ENDED)
        refuse(conduit, 502, conduit->policy->no_answer);
    else if (progress == BROKEN || (progress == DONE && !take_reply(conduit)))
        refuse(conduit, 502, "The app's answer is not valid HTTP.");
    else if (progress == DONE)
        conduit->down.is_blocked = true; /* so that the new head is sent when there is room */
}

static void move_up(struct conduit *conduit)
{
    size_t moved = 0;
    enum progress progress = flow_pass(&conduit->up, &moved);

    if (moved > HEARTBEAT_BYTES && conduit->up.body.state == BODY_ENDLESS)
        conduit->policy->note_message(&conduit->passage);
    if (progress == SOURCE_ENDED)
        conduit->stage = CLOSED;
    else if (progress == BROKEN)
        refuse(conduit, 400, "The chunks of the request are not valid.");
    else if (progress == SINK_ENDED) /* its answer may yet be there to read */
        conduit->up = (struct flow){conduit->up.from, conduit->up.to};
    if (conduit->stage <= PASSING && !conduit->up.head.size)
        conduit->deadline_ms = 0;
}

/* Closing at once, with some of the request unread, would reset the connection and lose the reply. */
static void linger(struct conduit *conduit)
{
    leave_target(conduit);
    shutdown(conduit->down.to, SHUT_WR);
    conduit->down.is_blocked = false;
    conduit->stage = LINGERING;
    conduit->deadline_ms = clock_monotonic_ms() + LINGER_MS;
}

static void move_down(struct conduit *conduit)
{
    size_t moved = 0;
    enum progress progress =
        conduit->stage == ANSWERING ? flow_send_head(&conduit->down) : flow_pass(&conduit->down, &moved);

    if (progress == SINK_ENDED)
        conduit->stage = CLOSED;
    else if (progress == (conduit->stage == ANSWERING ? DONE : SOURCE_ENDED))
        linger(conduit);
    if (!conduit->up.head.size && !conduit->down.head.size) {
        ctx_close(&conduit->memory);
        conduit->memory = (struct ctx){0};
    }
}

void conduit_advance(struct conduit *conduit)
{
    if (conduit->stage == READING_REQUEST)
        await_request(conduit);
    if (conduit->stage != READING_REQUEST && conduit->stage != CLOSED)
        move_up(conduit);
    if (conduit->stage == READING_REPLY)
        await_reply(conduit);
    if (conduit->stage == PASSING || conduit->stage == ANSWERING)
        move_down(conduit);
}

void conduit_watch(const struct conduit *conduit, struct pollfd *entries)
{
    const struct flow *up = &conduit->up, *down = &conduit->down;
    short client = (short)((up->is_blocked ? POLLRDHUP : POLLIN) | (down->is_blocked ? POLLOUT : 0));
    short target = (short)((down->is_blocked ? 0 : POLLIN) | (up->is_blocked ? POLLOUT : 0));

    entries[0] = (struct pollfd){up->from, client};
    entries[1] = (struct pollfd){target ? up->to : -1, target};
}

void conduit_begin(struct conduit *conduit, int client, struct db *db)
{
    flow_tune(client);
    conduit->memory.db = db;
    conduit->incoming = buffer_new(&conduit->memory);
    conduit->up = (struct flow){client, -1};
    conduit->down = (struct flow){-1, client};
    conduit->deadline_ms = clock_monotonic_ms() + HEAD_MS;
}

void conduit_time_out(struct conduit *conduit)
{
    if (conduit->stage != READING_REPLY) {
        conduit->stage = CLOSED;
        return;
    }
    refuse(conduit, 504, conduit->policy->no_answer);
    conduit_advance(conduit);
}

void conduit_end(struct conduit *conduit)
{
    leave_target(conduit);
    close(conduit->up.from);
    ctx_close(&conduit->memory);
}
