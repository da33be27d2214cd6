#include "server/sign_in/handlers.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/http/password.h"
#include "server/http/throttle.h"
#include "server/http/visitor.h"
#include "server/people/links.h"
#include "server/people/people.h"

#define BY_LOGIN                                                                                                       \
    " FROM person WHERE (username = lower(:login) OR email = :login) AND state IN ('applicant', 'provisioning', 'active')"

static const struct throttle resets_for = {"reset for", 3, HOUR}, resets_from = {"reset from", 20, HOUR};

bool show_home(struct ctx *c, struct request *r)
{
    struct person me;
    int64_t request_id;

    if (!c->actor.id)
        return show_page(c, r);
    if (!people_get(c, c->actor.id, &me))
        return false;
    if (text_equal(me.state, "active"))
        return reply_done(r, me.home ? "/jobs" : "/inbox", NULL);
    return db_one(c, "SELECT max(id) FROM request WHERE person_id = :me", IN(), OUT(&request_id))
        && reply_done(r, text_format(c, "/requests/%" PRId64, request_id), NULL);
}

/* Only a path of this site, so that a link to the sign-in page cannot send someone elsewhere. */
static const char *next_page(struct request *r)
{
    const char *next = input_bytes(r, "next").data;

    return next[0] == '/' && next[1] != '/' && text_only(next, LOWER UPPER DIGITS "/-_.~?&=%+", 1000) ? next : "/";
}

bool sign_in(struct ctx *c, struct request *r)
{
    const char *login, *password, *hash = NULL;
    int64_t id = 0;

    return input_line(r, "username", REQUIRED, 254, &login)
        && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        && (db_one(c, "SELECT id, password_hash" BY_LOGIN, IN(login), OUT(&id, &hash)) || recover_from(c, E_NOT_FOUND))
        && password_try(c, login, hash, password) && tx_begin(c)
        && tx_end(c, session_start(c, r, id) && audit(c, "person.signed_in", c->actor.name, NULL))
        && reply_done(r, next_page(r), NULL);
}

bool sign_out(struct ctx *c, struct request *r)
{
    return session_end(c, r) && reply_done(r, "/sign-in", "You are signed out.");
}

static bool mail_reset_link(struct ctx *c, const char *login)
{
    const char *username, *url;
    int64_t id;

    if (!db_one(c, "SELECT id, username" BY_LOGIN, IN(login), OUT(&id, &username)))
        return recover_from(c, E_NOT_FOUND);
    return people_password_link(c, id, HOUR, &url) && audit(c, "person.reset_asked", username, NULL)
        && people_mail(c, id, "Choose a new password",
                       text_format(c,
                                   "Choose a new password for %s here. The link works once, for an hour.\n%s\n\n"
                                   "If you did not ask for this, ignore it. Your password has not changed.",
                                   username, url));
}

bool send_reset_link(struct ctx *c, struct request *r)
{
    const char *login;

    /* The second count shares the transaction, so that known and unknown names each cost one commit. */
    return input_line(r, "username", REQUIRED, 254, &login) && throttle_spend(c, &resets_from, throttle_address(c))
        && tx_begin(c) && tx_end(c, throttle_spend(c, &resets_for, login) && mail_reset_link(c, login))
        && reply_done(r, "/sign-in", "If there is such an account, a link is on its way to its email address.");
}

bool show_reset(struct ctx *c, struct request *r)
{
    struct person person;
    struct link link;

    return link_read(c, r, "/reset-password", &link) && people_get(c, link.person_id, &person)
        && reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

bool reset_password(struct ctx *c, struct request *r)
{
    const char *password, *hash;
    struct person person;
    struct link link;

    return link_read(c, r, "/reset-password", &link) && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        && password_hash(c, password, &hash) && people_get(c, link.person_id, &person) && tx_begin(c)
        && tx_end(c, link_use(c, r, "/reset-password", &link) && people_set_password(c, &person, hash))
        && reply_done(r, "/sign-in", "Your password is set. Sign in with it.");
}
