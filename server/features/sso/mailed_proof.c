/* Confirms a sign-in by an emailed link, for a provider that cannot be made to ask for a credential again, as Google
 * cannot. The link works only in the browser that asked, so opening one that somebody else asked for gives them
 * nothing. */
#include "server/features/sso/handlers.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/features/sso/provider.h"

enum { LINK_MINUTES = 15 };

static const struct throttle proofs_for = {"mailed proof for", 5, HOUR};

/* For anyone else it would be a way around their password. */
static bool check_has_no_other_way(struct ctx *c)
{
    return provider_is_set(c)
        && (db_one(c, "SELECT 1 FROM sso_identity WHERE issuer = ? AND person_id = :me AND NOT has_auth_time",
                   IN(sso.issuer), OUT())
            || not_found(c, "Your account confirms by its password or its provider, not by email."));
}

bool show_mailed_proof(struct ctx *c, struct request *r)
{
    struct person me;

    return check_has_no_other_way(c) && people_get(c, c->actor.id, &me)
        && reply_value(r, OBJECT(c, {"sso", J(sso.name)}, {"email", J(me.email)}));
}

static bool mail_link(struct ctx *c, struct request *r, const struct person *me)
{
    const char *url;

    return link_create(c, CONFIRM_BY_MAIL, me->id, OBJECT(c, {"session", J(session_hash(r))}), LINK_MINUTES * MINUTE,
                       &url)
        && audit(c, "person.proof_asked", me->username, NULL)
        && message_address(
               c, me->email, "Confirm that it is you",
               text_format(
                   c,
                   "Open this in the browser in which you are signed in as %s. It works once, for %d"
                   " minutes.\n%s\n\nIf you did not ask for it, sign out your other browsers on the Account page.",
                   me->username, LINK_MINUTES, url));
}

bool send_mailed_proof(struct ctx *c, struct request *r)
{
    struct person me;

    return check_has_no_other_way(c) && people_get(c, c->actor.id, &me) && throttle_spend(c, &proofs_for, me.username)
        && tx_begin(c) && tx_end(c, mail_link(c, r, &me))
        && reply_done(r, CONFIRM_BY_MAIL,
                      text_format(c, "A link is on its way to %s. Open it in this browser.", me.email));
}

static bool use_link(struct ctx *c, struct request *r)
{
    struct link link;

    if (!link_use(c, r, CONFIRM_BY_MAIL, &link))
        return false;
    if (!text_equal(j_text(link.data, "session"), session_hash(r)))
        return fail(c, E_FORBIDDEN, "This link was asked for in another browser. Open it there.");
    return session_note_proof(c, r);
}

bool take_mailed_proof(struct ctx *c, struct request *r)
{
    return check_has_no_other_way(c) && tx_begin(c) && tx_end(c, use_link(c, r)) && reply_done(r, "/sso/confirm", NULL);
}
