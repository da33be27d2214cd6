/* bare_server PORT: libh2o answering GET /N on loopback with a fixed body of N bytes. The benchmark's yardstick. */
#define H2O_USE_LIBUV 0
#include <h2o.h>

#include <netinet/in.h>
#include <signal.h>

static char filler[8 << 20];
static h2o_accept_ctx_t acceptor;

static int on_request(h2o_handler_t *handler, h2o_req_t *request)
{
    static h2o_generator_t generator;
    h2o_iovec_t body = h2o_iovec_init(filler, strtoul(request->path.base + 1, NULL, 10) % sizeof filler);

    request->res.status = 200;
    request->res.reason = "OK";
    request->res.content_length = body.len;
    h2o_start_response(request, &generator);
    h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
    return 0;
}

static void on_connection(h2o_socket_t *listener, const char *error)
{
    h2o_socket_t *socket = error ? NULL : h2o_evloop_socket_accept(listener);

    if (socket)
        h2o_accept(&acceptor, socket);
}

int main(int argc, char **argv)
{
    static h2o_globalconf_t config;
    static h2o_context_t context;

    if (argc != 2)
        return 2;
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, SOMAXCONN) != 0) {
        perror("bare_server");
        return 1;
    }
    (void)signal(SIGPIPE, SIG_IGN);
    memset(filler, 'x', sizeof filler);

    h2o_config_init(&config);
    h2o_hostconf_t *host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), UINT16_MAX);
    h2o_create_handler(h2o_config_register_path(host, "/", 0), sizeof(h2o_handler_t))->on_req = on_request;
    h2o_context_init(&context, h2o_evloop_create(), &config);
    acceptor = (h2o_accept_ctx_t){.ctx = &context, .hosts = config.hosts};
    h2o_socket_read_start(h2o_evloop_socket_create(context.loop, listener, H2O_SOCKET_FLAG_DONT_READ), on_connection);
    for (;;)
        h2o_evloop_run(context.loop, INT32_MAX);
}
