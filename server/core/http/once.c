#include "server/core/http/once.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "server/core/http/exchange.h"
#include "server/core/http/fields.h"
#include "server/core/http/reply.h"
#include "server/core/http/transfer.h"
#include "server/core/http/visitor.h"

#include <pthread.h>

enum { MAX_KEPT = 512, KEPT_MS = 60 * 60 * 1000, NEW_COOKIE_KEPT_MS = 30 * 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static json_t *under_way, *replies; /* by identity; the oldest reply is first */

static const char *identity_of(struct request *r)
{
    struct buffer all = buffer_new(r->c);

    buffer_format(&all, "%s %d %s", r->visitor->cookie, r->x->route->method, r->x->path);
    for (const struct field *field = r->fields; field; field = field->next) {
        buffer_format(&all, "\n%zu %zu %s", strlen(field->name), field->value.size, field->name);
        buffer_add_bytes(&all, field->value.data, field->value.size);
    }
    return base64_encode(r->c, crypto_sha256(r->c, buffer_bytes(&all)), BASE64_URL);
}

static void give_reply(struct request *r, const json_t *reply)
{
    json_t *header;
    size_t i;

    json_array_foreach (j_get(reply, "headers"), i, header)
        exchange_add_header(r->x, j_text(header, "name"), j_text(header, "value"));
    if (j_text(reply, "notice"))
        reply_set_notice(
            r, CONCAT(r->c, "This form was sent before, and was not carried out again. ", j_text(reply, "notice")));
    exchange_reply(r->x, (int)j_int(reply, "status"), NULL, bytes_of(j_text(reply, "body")));
}

bool once_replay(struct request *r, bool is_admitted)
{
    const struct route *route = r->x->route;

    if (r->is_api || !route || route->method == GET || route->changes_nothing || !r->visitor->cookie)
        return false;
    const char *identity = identity_of(r);
    wait_begin(r->c);
    pthread_mutex_lock(&lock);
    if (!replies) {
        replies = json_object();
        under_way = json_object();
    }
    while (json_object_get(under_way, identity))
        pthread_cond_wait(&ended, &lock);
    const json_t *reply = json_object_get(replies, identity);
    bool is_repeat =
        reply && j_int(reply, "until_ms") > clock_monotonic_ms() && (is_admitted || j_bool(reply, "has_new_cookie"));
    if (is_repeat) {
        give_reply(r, reply);
    } else if (is_admitted) {
        json_object_set_new(under_way, identity, json_true());
        r->sending = identity;
    }
    pthread_mutex_unlock(&lock);
    return wait_end(r->c, is_repeat);
}

/* A new reference. */
static json_t *describe_reply(struct request *r)
{
    json_t *headers = j_array(r->c);
    bool has_new_cookie = false;

    for (const struct header *header = r->x->reply_headers; header; header = header->next) {
        has_new_cookie =
            has_new_cookie || (text_equal(header->name, "set-cookie") && strstr(header->value, "gatehouse_session="));
        json_array_insert(headers, 0, OBJECT(r->c, {"name", J(header->name)}, {"value", J(header->value)}));
    }
    return json_deep_copy(
        OBJECT(r->c, {"status", J(r->x->status)}, {"headers", J(headers)}, {"notice", J(r->notice)},
               {"body", J(r->x->reply_body.data)}, {"has_new_cookie", J(has_new_cookie)},
               {"until_ms", J(clock_monotonic_ms() + (has_new_cookie ? NEW_COOKIE_KEPT_MS : KEPT_MS))}));
}

static void forget_old_replies(void)
{
    for (void *oldest; (oldest = json_object_iter(replies));) {
        if (json_object_size(replies) < MAX_KEPT
            && j_int(json_object_iter_value(oldest), "until_ms") > clock_monotonic_ms())
            break;
        json_object_del(replies, json_object_iter_key(oldest));
    }
}

void once_end(struct request *r)
{
    if (!r->sending)
        return;
    json_t *reply = r->x->status < 400 ? describe_reply(r) : NULL; /* a refused form may be tried again */
    pthread_mutex_lock(&lock);
    forget_old_replies();
    if (reply)
        json_object_set_new(replies, r->sending, reply);
    json_object_del(under_way, r->sending);
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
}
