#include "server/features/sso/handlers.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/db.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/visitor.h"
#include "server/features/sso/provider.h"

#define STRANGER_SECONDS (15 * MINUTE)

bool receive_stranger(struct ctx *c, struct request *r, const struct identity *identity)
{
    const char *mark = secret_new(c);

    visitor_set_mark(r, "identity", mark, STRANGER_SECONDS);
    return db_run(c,
                  "INSERT INTO sso_stranger (browser_hash, issuer, subject, label, full_name, email, expires_at)"
                  " VALUES (:browser_hash, :issuer, :subject, :label, :full_name, :email, :now + :lifetime)",
                  IN(NAMED(browser_hash, secret_hash(c, mark)), sso.issuer, identity->subject, identity->label,
                     identity->full_name, identity->email, NAMED(lifetime, STRANGER_SECONDS)))
        && reply_done(r, "/sso/link", NULL);
}

static const char *stranger_hash(struct request *r)
{
    return secret_hash(r->c, or_empty(visitor_mark(r, "identity")));
}

static bool read_stranger(struct ctx *c, struct request *r, struct identity *identity)
{
    return provider_is_set(c)
        && (db_one(c,
                   "SELECT subject, label, full_name, email FROM sso_stranger WHERE browser_hash = :browser_hash"
                   " AND issuer = :issuer AND expires_at > :now",
                   IN(NAMED(browser_hash, stranger_hash(r)), sso.issuer),
                   OUT(&identity->subject, &identity->label, &identity->full_name, &identity->email))
            || not_found(c, "Nothing is waiting to be linked. Start again from the Account page."));
}

bool show_stranger(struct ctx *c, struct request *r)
{
    struct identity identity;

    return read_stranger(c, r, &identity)
        && reply_value(r, OBJECT(c, {"sso", J(sso.name)}, {"label", J(identity.label)},
                                 {"full_name", J(identity.full_name)}, {"email", J(identity.email)}));
}

bool link_stranger(struct ctx *c, struct request *r)
{
    struct identity identity;

    return tx_begin(c)
        && tx_end(c, read_stranger(c, r, &identity) && identity_link(c, &identity, c->actor.id)
                         && db_run(c, "DELETE FROM sso_stranger WHERE browser_hash = ?", IN(stranger_hash(r))))
        && reply_done(r, r->visitor->is_active ? "/account" : "/requests",
                      text_format(c, "You can now sign in with %s.", sso.name));
}

static bool has_other_way_in(struct ctx *c, bool *has_one)
{
    struct passwords own;

    if (!passwords_of(c, c->actor.id, &own))
        return false;
    *has_one = own.hash || own.directory_name;
    return true;
}

bool show_own_link(struct ctx *c, struct request *r)
{
    bool can_unlink;
    json_t *link;

    if (!provider_is_set(c) || !has_other_way_in(c, &can_unlink)
        || !(db_row(c, "SELECT label, created_at FROM sso_identity WHERE issuer = ? AND person_id = :me",
                    IN(sso.issuer), &link)
             || not_found(c, "Nothing is linked to this account.")))
        return false;
    j_set(link, "sso", sso.name);
    j_set(link, "can_unlink", can_unlink);
    return reply_value(r, link);
}

bool unlink_own(struct ctx *c, struct request *r)
{
    struct person me;
    bool can_unlink;

    return provider_is_set(c) && has_other_way_in(c, &can_unlink)
        && (can_unlink || fail(c, E_CONFLICT, "This is your only way to sign in. Choose a password first."))
        && people_get(c, c->actor.id, &me) && tx_begin(c)
        && tx_end(c, identity_unlink(c, &me) && sessions_end_others(c, r))
        && reply_done(r, "/account", "It is unlinked, and your other browsers are signed out.");
}

bool unlink_person(struct ctx *c, struct request *r)
{
    struct person person;

    return provider_is_set(c) && people_named(c, path_text(r, "name"), &person)
        && (person.id != c->actor.id || fail(c, E_FORBIDDEN, "Unlink your own on the Account page.")) && tx_begin(c)
        && tx_end(c, identity_unlink(c, &person) && sessions_end_all(c, person.id))
        && reply_done(r, text_format(c, "/users/%s/sign-in", person.username), "It is unlinked.");
}
