#include "server/core/http/listener.h"

#include "server/core/http/site.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum { SPARE_DESCRIPTORS = 256, UNREAD_REPLY_MS = 30000 };

/* Connections must not use up the descriptors that the database and the agent need. */
static void fit_connection_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)site.max_connections + SPARE_DESCRIPTORS > limit.rlim_max)
        site.max_connections = (int64_t)limit.rlim_max - SPARE_DESCRIPTORS;
}

bool listen_on(struct ctx *c, const char *place, int flags, int *listener)
{
    if (!strstr(place, *place == '[' ? "]:" : ":"))
        return fail(c, E_INVALID, "Cannot listen on %s: it must be an address and a port.", place);

    const char *port = strrchr(place, ':') + 1;
    size_t brackets = *place == '[';
    const char *host = text_from(c, place + brackets, (size_t)(port - 1 - place) - 2 * brackets);
    struct addrinfo *address;
    int error = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);

    if (error)
        return fail(c, E_INVALID, "Cannot listen on %s: %s", place, gai_strerror(error));
    *listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    bool ok = (setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0
               && bind(*listener, address->ai_addr, address->ai_addrlen) == 0 && listen(*listener, SOMAXCONN) == 0)
           || fail_errno(c, E_UNAVAILABLE, "Cannot listen on %s", place);
    freeaddrinfo(address);
    return ok;
}

bool http_listen(struct ctx *c, int *listener)
{
    fit_connection_limit();
    /* libh2o has no write time-out, so the kernel drops a client that stops reading. */
    return listen_on(c, site.listen, 0, listener)
        && (setsockopt(*listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNREAD_REPLY_MS}, sizeof(int)) == 0
            || fail_errno(c, E_UNAVAILABLE, "Cannot listen on %s", site.listen));
}
