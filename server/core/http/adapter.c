/* The only file that knows libh2o. Its loop moves bytes; handlers run in the pools, on copies. */
#define H2O_USE_LIBUV 0
#include <h2o.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/core/http/assets.h"
#include "server/core/http/dispatch.h"
#include "server/core/http/listener.h"
#include "server/core/http/long_pool.h"
#include "server/core/http/pools.h"
#include "server/core/http/refresh.h"
#include "server/core/http/router.h"
#include "server/core/http/site.h"
#include "server/core/http/traffic.h"

#include <netdb.h>
#include <signal.h>
#include <sys/param.h>

enum { REQUEST_MS = 20000, SHUTDOWN_MS = 5000, ACCEPTS_PER_TURN = 64 };

struct pending {
    struct exchange x;
    h2o_multithread_message_t message;
    h2o_req_t *request; /* NULL once the client has gone */
    h2o_generator_t generator;
    bool is_answered; /* false while a pool has it */
    bool is_begun;
};

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor;
static h2o_multithread_receiver_t answers;
static int64_t connections, requests_in_progress;
static volatile sig_atomic_t is_stopping;

static void free_pending(struct pending *pending)
{
    ctx_close(&pending->x.stream.part);
    ctx_close(&pending->x.memory);
    free(pending);
    requests_in_progress--;
}

static void on_request_disposed(void *guard)
{
    struct pending *pending = *(struct pending **)guard;

    pending->request = NULL;
    if (pending->is_answered)
        free_pending(pending);
}

static void on_part_taken(h2o_generator_t *generator, h2o_req_t *request)
{
    struct pending *pending = H2O_STRUCT_FROM_MEMBER(struct pending, generator, generator);

    pending->is_answered = !pools_submit(&pending->x);
}

static void begin_answer(struct pending *pending)
{
    struct exchange *x = &pending->x;
    h2o_req_t *request = pending->request;

    for (const struct header *header = exchange_finish_headers(x); header; header = header->next)
        h2o_add_header_by_str(&request->pool, &request->res.headers, header->name, strlen(header->name), 1, NULL,
                              header->value, strlen(header->value));
    if (x->wire.is_taken) /* its writing side is shut, so this reply goes nowhere */
        request->http1_is_persistent = 0;
    request->res.status = x->status;
    request->res.reason = exchange_reason(x);
    request->res.content_length = x->stream.next ? SIZE_MAX : x->reply_body.size;
    pending->generator.proceed = on_part_taken;
    pending->is_begun = true;
    h2o_start_response(request, &pending->generator);
}

static void send_answer(struct pending *pending)
{
    struct exchange *x = &pending->x;
    bool is_head = text_equal(x->method, "HEAD");

    pending->is_answered = true;
    if (!pending->request) {
        free_pending(pending);
        return;
    }
    if (!pending->is_begun)
        begin_answer(pending);
    h2o_send(pending->request, (h2o_iovec_t[]){h2o_iovec_init(x->reply_body.data, x->reply_body.size)},
             is_head || !x->reply_body.size ? 0 : 1,
             x->stream.part.error.code    ? H2O_SEND_STATE_ERROR
             : x->stream.next && !is_head ? H2O_SEND_STATE_IN_PROGRESS
                                          : H2O_SEND_STATE_FINAL);
}

static void on_answers(h2o_multithread_receiver_t *receiver, h2o_linklist_t *messages)
{
    for (h2o_linklist_t *link = messages->next, *next; link != messages; link = next) {
        next = link->next;
        *link = (h2o_linklist_t){0};
        send_answer(H2O_STRUCT_FROM_MEMBER(struct pending, message.link, link));
    }
    h2o_linklist_init_anchor(messages);
}

static void hand_back(struct exchange *x)
{
    h2o_multithread_send_message(&answers, &H2O_STRUCT_FROM_MEMBER(struct pending, x, x)->message);
}

static char *copy(struct exchange *x, h2o_iovec_t text)
{
    return text_from(&x->memory, text.base, text.len);
}

static void copy_header(struct exchange *x, const char *name, h2o_iovec_t value)
{
    struct header *header = NEW(&x->memory, struct header, 1);

    *header = (struct header){name, copy(x, value), x->headers};
    x->headers = header;
}

static void copy_request(struct exchange *x, h2o_req_t *request)
{
    char *target = copy(x, request->input.path), *peer = NEW(&x->memory, char, INET6_ADDRSTRLEN);
    size_t head_bytes = request->input.path.len + request->input.authority.len;
    struct sockaddr_storage address;
    socklen_t size = request->conn->callbacks->get_peername(request->conn, (struct sockaddr *)&address);

    getnameinfo((struct sockaddr *)&address, size, peer, INET6_ADDRSTRLEN, NULL, 0, NI_NUMERICHOST);
    x->peer = peer;
    x->method = copy(x, request->input.method);
    x->path = strsep(&target, "?");
    x->query = or_empty(target);
    x->body = (struct bytes){copy(x, request->entity), request->entity.len};
    x->wire.fd = h2o_socket_get_fd(request->conn->callbacks->get_socket(request->conn));
    x->wire.is_old = request->version < 0x101;
    for (const h2o_header_t *header = request->headers.entries;
         header && header < request->headers.entries + request->headers.size; header++) {
        head_bytes += header->name->len + header->value.len;
        copy_header(x, copy(x, *header->name), header->value);
    }
    copy_header(x, "host", request->input.authority);
    if (request->upgrade.base)
        copy_header(x, "upgrade", request->upgrade);
    if (head_bytes > MAX_HEAD_BYTES)
        fail(&x->memory, E_TOO_LARGE, "The address and headers of a request may hold at most %d KiB.",
             MAX_HEAD_BYTES / 1024);
}

static struct pending *receive(h2o_req_t *request)
{
    struct pending *pending = h2o_mem_alloc(sizeof *pending);

    *pending = (struct pending){.request = request};
    *(struct pending **)h2o_mem_alloc_shared(&request->pool, sizeof(struct pending *), on_request_disposed) = pending;
    requests_in_progress++;
    copy_request(&pending->x, request);
    return pending;
}

/* libh2o has stopped reading, with the head and some of the body in its buffer. It keeps the body's length to itself.
 */
static void take_large_body(struct exchange *x, h2o_req_t *request)
{
    const h2o_buffer_t *input = request->conn->callbacks->get_socket(request->conn)->input;
    const char *end = memmem(input->bytes, input->size, H2O_STRLIT("\r\n\r\n"));
    struct ctx *c = &x->memory;
    size_t head_size = end ? (size_t)(end - input->bytes) + strlen("\r\n\r\n") : 0;
    const char *head = text_lower(c, text_from(c, input->bytes, head_size));
    const char *length = strstr(head, "\ncontent-length:");
    int64_t size;

    if (!x->route || !x->route->is_protocol) {
        fail(c, E_TOO_LARGE, "A request may hold at most %d MiB.", MAX_BODY_BYTES >> 20);
        return;
    }
    length = length ? strchr(length, ':') + 1 : "";
    if (strstr(head, "\ntransfer-encoding:")
        || !text_to_int(text_trim(c, text_from(c, length, strcspn(length, "\n"))), &size)) {
        fail(c, E_TOO_LARGE, "A body of over %d MiB needs a Content-Length.", MAX_BODY_BYTES >> 20);
        return;
    }
    x->body.size = MIN(input->size - head_size, (size_t)size);
    x->body.data = text_from(c, input->bytes + head_size, x->body.size);
    x->wire.unread = size - (int64_t)x->body.size;
    x->wire.awaits_go_on = strstr(head, "\nexpect:") && !x->wire.is_old;
}

static void discard(h2o_ostream_t *stream, h2o_req_t *request, h2o_iovec_t *parts, size_t count, h2o_send_state_t state)
{
}

/* libh2o refuses a large body before any handler runs. This hands the request to ours in place of that refusal. */
static void on_refusal(h2o_filter_t *filter, h2o_req_t *request, h2o_ostream_t **slot)
{
    if (request->res.status != 413 || request->res_is_delegated) {
        h2o_setup_next_ostream(request, slot);
        return;
    }
    /* With any name but that of our one host, libh2o would pass the request on to that machine. */
    h2o_reprocess_request_deferred(request, request->method, request->scheme, config.hosts[0]->authority.hostport,
                                   h2o_iovec_init(H2O_STRLIT("/")), NULL, 1);
    h2o_add_ostream(request, sizeof(h2o_ostream_t), slot)->do_send = discard;
}

static int on_request(h2o_handler_t *handler, h2o_req_t *request)
{
    struct pending *pending = receive(request);
    struct exchange *x = &pending->x;

    if (!request->res_is_delegated && refresh_answer(x)) {
        traffic_count(REFRESHES, x->status, 0);
        send_answer(pending);
        return 0;
    }
    router_match(x);
    if (request->res_is_delegated)
        take_large_body(x, request);
    if (!assets_serve(x)) {
        if (!x->memory.error.code && pools_submit(x))
            return 0;
        dispatch(NULL, x);
    }
    send_answer(pending);
    return 0;
}

static void on_connection_closed(void *unused)
{
    connections--;
}

static void on_connection(h2o_socket_t *listener, const char *error)
{
    h2o_socket_t *socket;

    for (int i = 0; !error && i < ACCEPTS_PER_TURN && (socket = h2o_evloop_socket_accept(listener)); i++) {
        /* A browser sends a trial's cookie to every port on loopback, so another user might come by it. */
        if (connections >= site.max_connections
            || (site.trial_pages && is_from_another_user(h2o_socket_get_fd(socket)))) {
            h2o_socket_close(socket);
            continue;
        }
        connections++;
        socket->on_close.cb = on_connection_closed;
        h2o_accept(&acceptor, socket);
    }
}

static void configure(void)
{
    h2o_config_init(&config);
    config.server_name = h2o_iovec_init(H2O_STRLIT("gatehouse"));
    config.max_request_entity_size = MAX_BODY_BYTES;
    config.http1.req_timeout = REQUEST_MS;
    config.http1.upgrade_to_http2 = 0; /* this release's HTTP/2 has unfixed flaws */

    h2o_hostconf_t *host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), UINT16_MAX);
    h2o_create_handler(h2o_config_register_path(host, "/", 0), sizeof(h2o_handler_t))->on_req = on_request;
    h2o_create_filter(&host->fallback_path, sizeof(h2o_filter_t))->on_setup_ostream = on_refusal;

    h2o_context_init(&context, h2o_evloop_create(), &config);
    h2o_multithread_register_receiver(context.queue, &answers, on_answers);
    acceptor = (h2o_accept_ctx_t){.ctx = &context, .hosts = config.hosts};
}

static void on_signal(int number)
{
    is_stopping = 1;
}

void http_catch_stop_signals(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

bool http_serve(struct ctx *c, int listener, bool (*connect)(struct ctx *c))
{
    assets_load(c);
    configure();

    bool ok = pools_start(c, connect, hand_back);
    h2o_socket_t *socket = h2o_evloop_socket_create(context.loop, listener, H2O_SOCKET_FLAG_DONT_READ);
    h2o_socket_read_start(socket, on_connection);
    if (ok)
        log_info("Listening on %s for %s", site.listen, site.url);
    while (ok && !is_stopping)
        h2o_evloop_run(context.loop, 200);

    h2o_socket_close(socket);
    h2o_context_request_shutdown(&context);
    long_pool_wind_down();
    int64_t deadline_ms = clock_monotonic_ms() + SHUTDOWN_MS;
    do
        h2o_evloop_run(context.loop, 10);
    while (requests_in_progress && clock_monotonic_ms() < deadline_ms);
    pools_stop();
    return ok;
}
