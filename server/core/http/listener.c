#include "server/core/http/listener.h"

#include "server/core/http/site.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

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

/* The kernel is asked for the socket that has this one's addresses the other way round. */
bool is_from_another_user(int connection)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } ours = {0}, theirs = {0};
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                  {.sdiag_protocol = IPPROTO_TCP,
                   .idiag_states = ~0U,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    struct inet_diag_sockid *id = &question.body.id;

    if (getsockname(connection, &ours.any, &(socklen_t){sizeof ours}) != 0
        || getpeername(connection, &theirs.any, &(socklen_t){sizeof theirs}) != 0)
        return false;
    question.body.sdiag_family = (uint8_t)ours.any.sa_family;
    id->idiag_sport = theirs.v4.sin_port; /* which both families keep in one place */
    id->idiag_dport = ours.v4.sin_port;
    if (ours.any.sa_family == AF_INET6) {
        memcpy(id->idiag_src, &theirs.v6.sin6_addr, sizeof id->idiag_src);
        memcpy(id->idiag_dst, &ours.v6.sin6_addr, sizeof id->idiag_dst);
    } else {
        id->idiag_src[0] = theirs.v4.sin_addr.s_addr;
        id->idiag_dst[0] = ours.v4.sin_addr.s_addr;
    }

    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;

    bool is_known = send(kernel, &question, sizeof question, 0) > 0
                 && recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer
                 && answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    return is_known && answer.body.idiag_uid != 0 && answer.body.idiag_uid != geteuid();
}
