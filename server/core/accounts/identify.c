/* The part of sessions.h that finds out who has sent a request. */
#include "server/core/accounts/sessions.h"

#include "base/crypto.h"
#include "db/changes.h"
#include "db/db.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/scopes.h"
#include "server/core/http/site.h"
#include "server/core/portal/events.h"

bool people_check_may_sign_in(struct ctx *c, int64_t person_id)
{
    const char *username, *state;
    bool may_sign_in;

    return db_one(c,
                  "SELECT username, state, EXISTS (SELECT 1 FROM person_who_may_sign_in may"
                  " WHERE may.id = person.id) FROM person WHERE id = ?",
                  IN(person_id), OUT(&username, &state, &may_sign_in))
        && (may_sign_in
            || fail(c, E_FORBIDDEN, "The account %s is %s. Ask an admin of the cluster about it.", username,
                    text_equal(state, "suspended") ? "suspended" : "closed"));
}

bool session_become(struct ctx *c, struct visitor *visitor, int64_t id)
{
    bool is_admin;

    if (!db_one(c,
                "SELECT id, username, full_name, state = 'active', is_admin AND state = 'active' FROM person"
                " WHERE id = ?",
                IN(id), OUT(&c->actor.id, &c->actor.name, &visitor->full_name, &visitor->is_active, &is_admin)))
        return false;
    c->actor.is_admin = is_admin;
    if (!events_limit_rights(c))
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
    const char *header = input_header(r, "authorization");
    struct token token;

    if (!header)
        return true;
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0)
        return fail(c, E_UNAUTHENTICATED, "The Authorization header must be \"Bearer\" and an API token.");
    if (!token_find(c, text_trim(c, header + strlen("Bearer ")), &token))
        return false;
    if (!people_check_may_sign_in(c, token.person_id))
        return c->error.code == E_FORBIDDEN && fail(c, E_UNAUTHENTICATED, "%s", text_copy(c, recover(c).message));
    if (is_worth_noting(token.used_at)
        && !db_run_quietly(c, "UPDATE token SET used_at = :now WHERE id = ?", IN(token.id)))
        recover(c); /* a full disk should not stop people reading */
    if (!session_become(c, r->visitor, token.person_id))
        return false;
    r->visitor->scopes = token.scopes;
    c->actor.capped_token_id = token.is_capped ? token.id : 0;
    c->actor.is_admin = c->actor.is_admin && scopes_include(token.scopes, &admin_scope);
    return true;
}

static bool identify_browser(struct ctx *c, struct request *r)
{
    const char *cookie = visitor_mark(r, "session");
    int64_t person_id, seen_at;

    if (!cookie)
        return true;
    r->visitor->cookie = cookie;
    if (!db_one(c,
                "SELECT person_id, seen_at, proved_at FROM session"
                " JOIN person_who_may_sign_in person ON person.id = person_id WHERE hash = :hash"
                " AND seen_at > :now - :idle_seconds AND session.created_at > :now - :lifetime_seconds",
                IN(NAMED(hash, secret_hash(c, cookie)), site.idle_seconds, site.lifetime_seconds),
                OUT(&person_id, &seen_at, &r->visitor->proved_at)))
        return recover_from(c, E_NOT_FOUND);
    /* A page that refreshes itself is no sign of a person. */
    if (is_worth_noting(seen_at) && !input_header(r, "x-refresh")
        && !db_run_quietly(c, "UPDATE session SET seen_at = :now WHERE hash = ?", IN(secret_hash(c, cookie))))
        recover(c);
    return session_become(c, r->visitor, person_id);
}

bool session_identify(struct ctx *c, struct request *r)
{
    return r->is_api ? identify_token(c, r) : identify_browser(c, r);
}

bool credential_is_valid(struct ctx *c, const char *name, int64_t person_id, bool *is_valid)
{
    return db_one(c,
                  "SELECT EXISTS (SELECT 1 FROM session WHERE person_id = :person_id AND instr(hash, :name) = 1"
                  " AND created_at > :now - :lifetime_seconds AND seen_at > :now - :idle_seconds)"
                  " OR EXISTS (SELECT 1 FROM token WHERE person_id = :person_id AND instr(hash, :name) = 1"
                  " AND expires_at > :now)",
                  IN(person_id, name, site.lifetime_seconds, site.idle_seconds), OUT(is_valid));
}

bool credential_note_use(struct ctx *c, const char *name, int64_t person_id)
{
    return db_run_quietly(c,
                          "UPDATE session SET seen_at = :now WHERE person_id = :person_id AND instr(hash, :name) = 1"
                          " AND seen_at BETWEEN :now - :idle_seconds + 1 AND :now - 60",
                          IN(person_id, name, site.idle_seconds));
}

bool credential_still_holds(struct ctx *c, const char *name)
{
    bool is_valid;

    return people_check_may_sign_in(c, c->actor.id) && credential_is_valid(c, name, c->actor.id, &is_valid)
        && (is_valid || fail(c, E_UNAUTHENTICATED, "You have been signed out, or the token has ended."));
}
