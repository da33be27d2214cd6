/* A reverse proxy with back-pressure, on a listener and a thread of its own. libh2o's would hold whole bodies.
 *
 * A connection carries one request, so that each is judged on its own even when a proxy in front would have used one
 * connection for several people. Bodies stay in the kernel's socket buffers until the other side takes them. */
#pragma once

#include "server/core/proxy/head.h"

/* What a request was let through for. */
struct proxy_grant {
    int64_t target_id, person_id;
    char credential[24];
    char address[48]; /* numeric */
    int64_t port;
};

struct relay_policy {
    /* May change the request. It fills `grant`, or else gives `answer` a status and headers, or fails. */
    bool (*admit)(struct ctx *c, struct head *request, struct proxy_grant *grant, struct head *answer);
    /* Asked every few seconds. The connection is closed when it fails. */
    bool (*recheck)(struct ctx *c, const struct proxy_grant *grant);
    void (*filter_reply)(struct ctx *c, struct head *reply);
    /* A connection to the target began (1) or ended (-1). */
    void (*count)(int64_t target_id, int change);
    /* A client sent more over a WebSocket than a heartbeat. */
    void (*note_message)(const struct proxy_grant *grant);
    const char *no_answer; /* a sentence for when the target cannot be reached */
};

MUST_USE bool relay_open(struct ctx *c, const char *address, int64_t max_connections,
                         const struct relay_policy *policy);
/* Waits a fraction of a second for traffic, and moves it. Only one thread may call it. */
void relay_turn(struct ctx *c);
