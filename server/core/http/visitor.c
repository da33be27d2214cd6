#include "server/core/http/visitor.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "server/core/http/exchange.h"
#include "server/core/http/site.h"

#include <strings.h>

const char *visitor_mark(struct request *r, const char *name)
{
    const char *cookie = exchange_cookie(r->x, name);

    return text_only(cookie, LOWER UPPER DIGITS "-_", 43) && strlen(cookie) == 43 ? cookie : NULL;
}

void visitor_set_mark(struct request *r, const char *name, const char *secret, int64_t lifetime_seconds)
{
    exchange_set_cookie(r->x, name, secret, lifetime_seconds);
}

const struct authenticator *authenticator;

bool visitor_identify(struct ctx *c, struct request *r)
{
    return authenticator->identify(c, r);
}

void visitor_give_new_cookie(struct request *r)
{
    r->visitor->cookie = secret_new(r->c);
    exchange_set_cookie(r->x, "session", r->visitor->cookie, site.lifetime_seconds);
}

static const char *csrf_prefix(struct request *r)
{
    return CONCAT(r->c, secret_hash(r->c, CONCAT(r->c, "csrf ", r->visitor->cookie)), ".");
}

const char *visitor_csrf_token(struct request *r)
{
    const char *key = exchange_header(r->x, "x-refresh");

    if (!r->visitor->cookie)
        visitor_give_new_cookie(r);
    return CONCAT(r->c, csrf_prefix(r), text_only(key, LOWER UPPER DIGITS "-_", 43) ? key : secret_new(r->c));
}

bool visitor_has_csrf_token(struct request *r)
{
    const char *header = exchange_header(r->x, "x-csrf-token"), *given = header ? header : input_bytes(r, "csrf").data;

    return r->visitor->cookie
        && secret_equal(text_from(r->c, given, strnlen(given, strlen(csrf_prefix(r)))), csrf_prefix(r));
}

bool visitor_is_on_this_site(struct request *r)
{
    struct ctx *c = r->c;
    const char *origin = exchange_header(r->x, "origin");
    const char *own =
        text_format(c, "%s://%s", site_is_https() ? "https" : "http", or_empty(exchange_header(r->x, "host")));

    return !origin || text_equal(origin, site.url) || text_equal(origin, own);
}

static bool check_origin(struct ctx *c, struct request *r)
{
    return visitor_is_on_this_site(r)
        || fail(c, E_FORBIDDEN, "This form was sent from another site, so nothing was done.");
}

static bool check_csrf(struct ctx *c, struct request *r)
{
    return visitor_has_csrf_token(r)
        || fail(c, E_FORBIDDEN,
                "This form is out of date, or cookies are off, so nothing was done. Go back, reload the"
                " page and try again.");
}

static bool check_scope(struct ctx *c, const struct request *r, const struct scope *scope)
{
    if (request_has_scope(r, scope) || (scope->is_admins_right && c->actor.is_admin))
        return true;
    return fail(c, E_FORBIDDEN, "This token lacks the scope \"%s\".", scope->name);
}

/* The start page would invite a stranger to apply. */
static bool is_offered(const struct request *r, const struct route *route)
{
    if (!site.trial_pages)
        return true;
    return route->method == GET && text_has_word(site.trial_pages, route->pattern)
        && (r->c->actor.id || !text_equal(route->pattern, "/"));
}

bool visitor_may_open(const struct request *r, const struct route *route)
{
    if (!is_offered(r, route))
        return false;
    return route->permission == PUBLIC || (route->permission == APPLICANT && r->c->actor.id)
        || (route->permission == SIGNED_IN && r->visitor->is_active) || r->c->actor.is_admin;
}

static bool check_permission(struct ctx *c, const struct request *r, const struct route *route)
{
    if (visitor_may_open(r, route))
        return true;
    if (!is_offered(r, route) && (c->actor.id || !r->is_api))
        return fail(
            c, E_FORBIDDEN, "%s",
            c->actor.id
                ? "This trial only reads jobs, the cluster, fair-share and usage. An installed portal does the rest."
                : "This is someone's trial. If it is yours, open the link that `gatehouse try` printed. For a new link, start it again.");
    if (!c->actor.id)
        return fail(c, E_UNAUTHENTICATED,
                    r->is_api ? "Send an API token, as \"Authorization: Bearer TOKEN\"."
                              : "You were signed out, so nothing was done.");
    if (!r->visitor->is_active)
        return fail(c, E_FORBIDDEN, "This opens once your account has been approved and set up.");
    if (r->visitor->owes_second_factor)
        return fail(c, E_FORBIDDEN, "Admins of this site need a second factor. Set yours up at %s",
                    site_link(c, "/account/second-factor"));
    return fail(c, E_FORBIDDEN,
                r->is_api ? "This needs an admin's token with the scope \"admin\"." : "This is for admins only.");
}

bool visitor_admit(struct ctx *c, struct request *r, const struct route *route)
{
    if (r->is_api)
        return check_permission(c, r, route) && check_scope(c, r, route->scope ? route->scope : &read_scope);
    return check_permission(c, r, route) && (route->method == GET || (check_origin(c, r) && check_csrf(c, r)));
}

bool visitor_is_recent(const struct request *r)
{
    return clock_now() - r->visitor->proved_at < site.recent_seconds;
}
