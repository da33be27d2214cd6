/* One request and its response, as plain data that can cross between threads. Private to http. */
#pragma once

#include "server/core/http/route.h"

enum { MAX_BODY_BYTES = 1024 * 1024, MAX_HEAD_BYTES = 16 * 1024 };

struct header {
    const char *name; /* in lower case */
    const char *value;
    struct header *next;
};

struct exchange {
    struct ctx memory; /* owns all of this. An error here refuses the request before it is routed. */

    const char *method, *path, *query, *peer;
    struct header *headers;
    struct bytes body;

    const struct route *route; /* NULL: none matches */
    enum pool pool;
    bool is_api;
    json_t *path_values;

    int status;
    struct header *reply_headers;
    struct bytes reply_body;
    uint64_t tag; /* of a refreshed page that was made for it */

    struct {
        stream_reader *next; /* NULL: the reply is, or has become, whole */
        json_t *state;
        struct actor actor;
        int64_t offset;
        struct ctx part; /* owns reply_body after the first part. An error here breaks the reply off. */
    } stream;

    enum allowance allowance;
    struct {
        int fd;
        bool is_old;       /* HTTP/1.0 */
        bool awaits_go_on; /* the client has sent "Expect: 100-continue" */
        int64_t unread;    /* bytes of the request's body that follow `body` */
        bool is_taken;     /* the reply is written straight to `fd`, and the connection ends with it */
        bool is_chunked;
    } wire; /* for the LONG pool */

    int64_t person_id;           /* who turned out to have sent it */
    uint64_t credential, sender; /* see pools.c */
    struct exchange *next;       /* in a pool's queue */
};

/* NULL if absent. */
const char *exchange_header(const struct exchange *x, const char *name);
/* The strings are copied. A line break in the value becomes a space. */
void exchange_add_header(struct exchange *x, const char *name, const char *value);
void exchange_reply(struct exchange *x, int status, const char *content_type, struct bytes body);

/* Adds the headers that every reply has, and gives all in the order for sending. Call it once. */
const struct header *exchange_finish_headers(struct exchange *x);
const char *exchange_reason(const struct exchange *x);

/* Cookies are HttpOnly and SameSite=Lax, and under HTTPS also Secure and __Host-. An age of 0 deletes one. */
const char *exchange_cookie(struct exchange *x, const char *name);
void exchange_set_cookie(struct exchange *x, const char *name, const char *value, int64_t max_age_seconds);

/* The peer, or whom a trusted proxy says that it speaks for. */
const char *exchange_client(struct exchange *x);

/* The path, without any secret that it holds. */
const char *exchange_logged_path(struct ctx *c, const struct exchange *x);
