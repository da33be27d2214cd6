/* The only file that knows libh2o. Its loop moves bytes; handlers run in the pools, on copies. */
#define H2O_USE_LIBUV 0
#include <h2o.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/core/http/assets.h"
#include "server/core/http/dispatch.h"
#include "server/core/http/listener.h"
#include "server/core/http/pools.h"
#include "server/core/http/router.h"
#include "server/core/http/site.h"

#include <netdb.h>
#include <signal.h>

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

static const char *reason_phrase(int status)
{
    return status < 300 ? "OK" : status < 400 ? "Redirect" : status < 500 ? "Client Error" : "Server Error";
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

    exchange_add_header(x, "content-security-policy",
                        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
                        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'");
    exchange_add_header(x, "x-content-type-options", "nosniff");
    exchange_add_header(x, "referrer-policy", "same-origin");
    exchange_add_header(x, "cross-origin-opener-policy", "same-origin");
    if (site_is_https())
        exchange_add_header(x, "strict-transport-security", "max-age=31536000");

    /* The list is newest first; a later cookie must come after the one that it replaces. */
    struct header *ordered = NULL;
    for (struct header *header = x->reply_headers, *next; header; ordered = header, header = next) {
        next = header->next;
        header->next = ordered;
    }
    for (; ordered; ordered = ordered->next)
        h2o_add_header_by_str(&request->pool, &request->res.headers, ordered->name, strlen(ordered->name), 1, NULL,
                              ordered->value, strlen(ordered->value));
    request->res.status = x->status;
    request->res.reason = reason_phrase(x->status);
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
    for (const h2o_header_t *header = request->headers.entries;
         header && header < request->headers.entries + request->headers.size; header++) {
        head_bytes += header->name->len + header->value.len;
        copy_header(x, copy(x, *header->name), header->value);
    }
    copy_header(x, "host", request->input.authority);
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
    router_match(&pending->x);
    return pending;
}

static int on_request(h2o_handler_t *handler, h2o_req_t *request)
{
    struct pending *pending = receive(request);
    struct exchange *x = &pending->x;

    if (request->res_is_delegated) /* by the error document below */
        fail(&x->memory, E_TOO_LARGE, "A request may hold at most %d MiB.", MAX_BODY_BYTES >> 20);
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
    /* libh2o refuses a large body before any handler runs. This lets the refusal be one of our pages, or JSON. */
    h2o_errordoc_register(&host->fallback_path, &(h2o_errordoc_t){413, {H2O_STRLIT("/")}}, 1);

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
    int64_t deadline_ms = clock_monotonic_ms() + SHUTDOWN_MS;
    do
        h2o_evloop_run(context.loop, 10);
    while (requests_in_progress && clock_monotonic_ms() < deadline_ms);
    pools_stop();
    return ok;
}
