#include "server/http/visitor.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/db.h"
#include "server/http/exchange.h"
#include "server/http/router.h"
#include "server/http/site.h"

#include <strings.h>

#define MAY_SIGN_IN "person.state IN ('applicant', 'provisioning', 'active')"

struct sign_in_rules sign_in_rules;

bool visitor_withhold_rights(struct ctx *c)
{
    return !c->actor.is_admin || !sign_in_rules.admins_need_second_factor
        || db_one(c, "SELECT count(*) FROM second_factor WHERE person_id = :me", IN(), OUT(&c->actor.is_admin));
}

bool visitor_check_standing(struct ctx *c, int64_t person_id)
{
    const char *username, *state;
    bool may_sign_in;

    return db_one(c, "SELECT username, state, " MAY_SIGN_IN " FROM person WHERE id = ?", IN(person_id),
                  OUT(&username, &state, &may_sign_in))
        && (may_sign_in
            || fail(c, E_FORBIDDEN, "The account %s is %s. Ask an admin of the cluster about it.", username,
                    text_equal(state, "suspended") ? "suspended" : "closed"));
}

bool visitor_become(struct ctx *c, struct visitor *visitor, int64_t id)
{
    bool is_admin;

    if (!db_one(
            c,
            "SELECT id, username, full_name, state = 'active', is_admin AND state = 'active' FROM person WHERE id = ?",
            IN(id), OUT(&c->actor.id, &c->actor.name, &visitor->full_name, &visitor->is_active, &is_admin)))
        return false;
    c->actor.is_admin = is_admin;
    if (!visitor_withhold_rights(c))
        return false;
    visitor->owes_second_factor = is_admin && !c->actor.is_admin;
    return true;
}

/* Use is noted at most once a minute, so that reading pages seldom writes. */
static bool is_worth_noting(int64_t last_noted_at)
{
    return clock_now() - last_noted_at >= MINUTE;
}

static bool identify_token(struct ctx *c, struct request *r)
{
    const char *header = exchange_header(r->x, "authorization");
    int64_t id, person_id, used_at;

    if (!header)
        return true;
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0)
        return fail(c, E_UNAUTHENTICATED, "The Authorization header must be \"Bearer\" and an API token.");
    if (!db_one(c, "SELECT id, person_id, scopes, used_at FROM token WHERE hash = ? AND expires_at > :now",
                IN(secret_hash(c, text_trim(c, header + strlen("Bearer ")))),
                OUT(&id, &person_id, &r->visitor->scopes, &used_at)))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_UNAUTHENTICATED, "This token is unknown, expired or revoked.");
    if (!visitor_check_standing(c, person_id))
        return c->error.code == E_FORBIDDEN && fail(c, E_UNAUTHENTICATED, "%s", text_copy(c, recover(c).message));
    if (is_worth_noting(used_at) && !db_run(c, "UPDATE token SET used_at = :now WHERE id = ?", IN(id)))
        recover(c); /* a full disk should not stop people reading */
    if (!visitor_become(c, r->visitor, person_id))
        return false;
    c->actor.is_admin =
        c->actor.is_admin && (text_has_word(r->visitor->scopes, "all") || text_has_word(r->visitor->scopes, "admin"));
    return true;
}

const char *visitor_mark(struct request *r, const char *name)
{
    const char *cookie = exchange_cookie(r->x, name);

    return text_only(cookie, LOWER UPPER DIGITS "-_", 43) && strlen(cookie) == 43 ? cookie : NULL;
}

void visitor_set_mark(struct request *r, const char *name, const char *secret, int64_t lifetime_seconds)
{
    exchange_set_cookie(r->x, name, secret, lifetime_seconds);
}

static bool identify_browser(struct ctx *c, struct request *r)
{
    const char *cookie = visitor_mark(r, "session");
    int64_t person_id, seen_at;

    if (!cookie)
        return true;
    r->visitor->cookie = cookie;
    if (!db_one(c,
                "SELECT person_id, seen_at, proved_at FROM session JOIN person ON person.id = person_id"
                " WHERE hash = ? AND seen_at > :now - ? AND session.created_at > :now - ? AND " MAY_SIGN_IN,
                IN(secret_hash(c, cookie), site.idle_seconds, site.lifetime_seconds),
                OUT(&person_id, &seen_at, &r->visitor->proved_at)))
        return recover_from(c, E_NOT_FOUND);
    /* A page that refreshes itself is no sign of a person. */
    if (is_worth_noting(seen_at) && !exchange_header(r->x, "x-refresh")
        && !db_run(c, "UPDATE session SET seen_at = :now WHERE hash = ?", IN(secret_hash(c, cookie))))
        recover(c);
    return visitor_become(c, r->visitor, person_id);
}

bool visitor_identify(struct ctx *c, struct request *r)
{
    return r->is_api ? identify_token(c, r) : identify_browser(c, r);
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
    const char *given = input_bytes(r, "csrf").data;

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
        || fail(
               c, E_FORBIDDEN,
               "This form is out of date, or cookies are off, so nothing was done. Go back, reload the page and try again.");
}

static bool check_scope(struct ctx *c, const struct visitor *visitor, enum scope scope)
{
    return !visitor->scopes || text_has_word(visitor->scopes, "all")
        || text_has_word(visitor->scopes, scope_name(scope))
        || (scope == SCOPE_REQUESTS && c->actor.is_admin) /* deciding requests is among an admin's rights */
        || fail(c, E_FORBIDDEN, "This token lacks the scope \"%s\".", scope_name(scope));
}

bool visitor_may_open(const struct request *r, const struct route *route)
{
    return route->permission == PUBLIC || (route->permission == APPLICANT && r->c->actor.id)
        || (route->permission == SIGNED_IN && r->visitor->is_active) || r->c->actor.is_admin;
}

static bool check_permission(struct ctx *c, const struct request *r, const struct route *route)
{
    if (visitor_may_open(r, route))
        return true;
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
        return check_permission(c, r, route) && check_scope(c, r->visitor, route->scope);
    return check_permission(c, r, route) && (route->method == GET || (check_origin(c, r) && check_csrf(c, r)));
}

bool visitor_is_recent(const struct request *r)
{
    return clock_now() - r->visitor->proved_at < site.recent_seconds;
}
