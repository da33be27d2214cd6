/* Outbound HTTP, on libcurl. Redirects are never followed. */
#pragma once

#include "base/text.h"

/* Takes data as it arrives. To stop the transfer it records an error in `c` and returns false. */
struct sink {
    bool (*write)(struct ctx *c, void *state, struct bytes data);
    void *state;
};

/* A sink that fills a buffer, and fails past 16 MiB. */
struct sink sink_into(struct buffer *buffer);

struct fetch {
    const char *method; /* NULL: GET */
    const char *url;
    const char *unix_socket;    /* optional */
    const char *const *headers; /* "Name: value" lines, then NULL; optional */
    const char *body;           /* optional */
    int timeout_seconds;
    size_t max_bytes; /* a longer reply is E_UNAVAILABLE; 0: the sink decides */
    bool direct;      /* ignore the environment's proxy */
    struct sink sink;
    int64_t *retry_after_seconds; /* optional: gets the reply's Retry-After, or 0 */
};

/* True when a whole reply came, whatever its status. A request that was never sent is E_UNAVAILABLE; so is a GET
 * without an answer. Any other request without an answer is E_UNCERTAIN. */
MUST_USE bool fetch(struct ctx *c, const struct fetch *request, int *status);

/* A libcurl handle that closes with the context, for protocols other than HTTP. */
void *fetch_handle(struct ctx *c);

/* Keeps a handle, and its redirects, to HTTP and HTTPS. */
void fetch_only_http(void *curl);
