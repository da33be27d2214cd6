#include "server/core/http/dispatch.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/core/http/fields.h"
#include "server/core/http/once.h"
#include "server/core/http/refresh.h"
#include "server/core/http/reply.h"
#include "server/core/http/router.h"
#include "server/core/http/site.h"
#include "server/core/http/traffic.h"
#include "server/core/http/visitor.h"

static bool admit(struct ctx *c, struct request *r)
{
    struct exchange *x = r->x;

    if (x->memory.error.code)
        return fail(c, x->memory.error.code, "%s", x->memory.error.message);
    if (x->route && x->route->is_webhook && !site.trial_pages) {
        r->is_api = true; /* it is answered in JSON */
        /* Its sender signs the body, not the query. */
        return fields_read(c, "", exchange_header(x, "content-type"), x->body, text_starts(x->body.data, "{"),
                           &r->fields);
    }
    struct bytes body = x->route && x->route->is_protocol ? bytes_of("") : x->body;
    return visitor_identify(c, r) && (x->route || fail(c, E_NOT_FOUND, "There is nothing at this address."))
        && ((x->is_api && !visitor_may_open(r, x->route)) /* a 401 comes before a 400 */
            || fields_read(c, x->query, exchange_header(x, "content-type"), body, x->is_api, &r->fields))
        && visitor_admit(c, r, x->route);
}

static bool run_handler(struct ctx *c, struct request *r, const struct route *route)
{
    if (route->needs_recent_sign_in && !r->is_api && !visitor_is_recent(r)
        && !authenticator->prove(c, r, "current_password"))
        return false;
    db_set_read_only(c, route->method == GET && !route->writes);
    bool ok = route->handler(c, r);
    db_set_read_only(c, false);
    return ok;
}

static void show_failure(struct ctx *c, struct request *r, const struct route *route)
{
    struct error error = recover(c);
    const struct route *form = route->form && !r->is_api ? router_page(route->form) : NULL;

    r->value = NULL;
    r->items = NULL;
    if (form && !(visitor_may_open(r, form) && run_handler(c, r, form) && r->value)) {
        recover(c);
        form = NULL;
    }
    reply_send_error(r, error, form);
}

/* A route that waits for nothing and writes nothing reads from one snapshot, its sidebar too. The agent's client
 * refuses calls meanwhile, so no list can come to depend on Slurm unnoticed. */
static void answer(struct ctx *c, struct request *r, const struct route *route)
{
    bool is_snapshot = route->method == GET && !route->writes && route->pool == QUICK;

    if ((!is_snapshot || db_begin_snapshot(c)) && run_handler(c, r, route))
        reply_send(r, route);
    else if (r->x->wire.is_taken)
        log_info("%s was broken off: %s", exchange_logged_path(c, r->x), recover(c).message);
    else
        show_failure(c, r, route);
    if (is_snapshot) {
        db_end_snapshot(c);
        refresh_remember(r->x, db_reading(c));
    }
}

void dispatch_log(struct ctx *c, struct exchange *x, int64_t elapsed_ms)
{
    traffic_count(x->pool, x->status, elapsed_ms);
    /* Without the query, which may hold the secret of an emailed link. */
    log_info("%s %s %.20s %.200s %d %" PRId64 "ms", exchange_client(x), c->actor.name ? c->actor.name : "-", x->method,
             exchange_logged_path(c, x), x->status, elapsed_ms);
}

void dispatch_next_part(struct db *db, struct exchange *x)
{
    struct ctx *c = &x->stream.part;

    ctx_close(c);
    *c = (struct ctx){.actor = x->stream.actor, .db = db};
    if (!x->stream.next(c, x->stream.state, x->stream.offset, &x->reply_body)) {
        log_warning("%s was broken off: %s", exchange_logged_path(c, x), c->error.message);
        x->reply_body = bytes_of("");
    }
    x->stream.offset += (int64_t)x->reply_body.size;
    if (!x->reply_body.size)
        x->stream.next = NULL;
}

void dispatch(struct db *db, struct exchange *x)
{
    int64_t started_ms = clock_monotonic_ms();
    struct ctx context = {.db = db, .actor.address = exchange_client(x)}, *c = &context;
    struct request r = {c, j_object(c), x->is_api, x, .visitor = NEW(c, struct visitor, 1)};

    if (db)
        db_begin_reading(c);
    bool is_admitted = admit(c, &r) && x->route;
    r.is_api = r.is_api || (x->route && x->route->is_protocol);
    if (!once_replay(&r, is_admitted)) {
        if (is_admitted)
            answer(c, &r, x->route);
        else
            reply_send_error(&r, recover(c), NULL);
        once_end(&r);
    }
    x->person_id = c->actor.id;
    exchange_add_header(x, "cache-control", "no-store");
    dispatch_log(c, x, clock_monotonic_ms() - started_ms);
    ctx_close(c);
}
