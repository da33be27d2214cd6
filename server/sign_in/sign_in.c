#include "server/sign_in/handlers.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/http/password.h"
#include "server/http/throttle.h"
#include "server/http/visitor.h"
#include "server/people/links.h"
#include "server/people/people.h"
#include "server/sign_in/factor.h"
#include "server/sign_in/sign_in.h"

#define CHALLENGE_SECONDS (10 * MINUTE)
#define BY_LOGIN " FROM person WHERE (username = lower(:login) OR email = :login) AND " PERSON_IS_CURRENT

static const struct throttle resets_for = {"reset for", 3, HOUR}, resets_from = {"reset from", 20, HOUR};

bool show_home(struct ctx *c, struct request *r)
{
    struct person me;
    int64_t request_id;

    if (!c->actor.id)
        return show_page(c, r);
    if (!people_get(c, c->actor.id, &me))
        return false;
    if (r->visitor->owes_second_factor)
        return reply_done(r, "/account/second-factor", NULL);
    if (text_equal(me.state, "active"))
        return reply_done(r, me.home ? "/jobs" : "/inbox", NULL);
    return db_one(c, "SELECT max(id) FROM request WHERE person_id = :me", IN(), OUT(&request_id))
        && reply_done(r, text_format(c, "/requests/%" PRId64, request_id), NULL);
}

bool show_sign_in(struct ctx *c, struct request *r)
{
    return reply_value(r,
                       OBJECT(c, {"sso", J(sign_in_sso_name())}, {"has_directory", J((bool)password_ask_directory)}));
}

const char *sign_in_sso_name(void)
{
    return text_is_empty(sign_in_rules.sso_issuer) ? NULL : sign_in_rules.sso_name;
}

const char *sign_in_next_page(struct request *r)
{
    const char *next = input_bytes(r, "next").data;

    return next[0] == '/' && next[1] != '/' && text_only(next, LOWER UPPER DIGITS "/-_.~?&=%+", 1000) ? next : "/";
}

static bool let_in(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    return visitor_check_standing(c, arrival->person_id)
        && session_start(c, r, arrival->person_id, arrival->method, arrival->proved_at)
        && audit(c, "person.signed_in", c->actor.name, arrival->method)
        && reply_done(r, r->visitor->owes_second_factor ? "/account/second-factor" : arrival->next, NULL);
}

static bool ask_for_code(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    return visitor_check_standing(c, arrival->person_id) && session_end(c, r)
        && db_run(c, "INSERT INTO challenge (hash, person_id, method, next, expires_at) VALUES (?, ?, ?, ?, :now + ?)",
                  IN(session_hash(r), arrival->person_id, arrival->method, arrival->next, CHALLENGE_SECONDS))
        && reply_done(r, "/sign-in/code", NULL);
}

bool sign_in_admit(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    bool has_factor;

    return tx_begin(c)
        && tx_end(c, factor_is_on(c, arrival->person_id, &has_factor)
                         && (has_factor ? ask_for_code : let_in)(c, r, arrival));
}

bool sign_in(struct ctx *c, struct request *r)
{
    struct arrival arrival = {.proved_at = clock_now(), .next = sign_in_next_page(r)};
    const char *login, *password;

    return input_line(r, "username", REQUIRED, 254, &login)
        && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        && (db_one(c, "SELECT id" BY_LOGIN, IN(login), OUT(&arrival.person_id)) || recover_from(c, E_NOT_FOUND))
        && password_try(c, login, arrival.person_id, password, &arrival.method) && sign_in_admit(c, r, &arrival);
}

static bool read_challenge(struct ctx *c, struct request *r, struct arrival *arrival)
{
    arrival->proved_at = clock_now();
    return db_one(c, "SELECT person_id, method, next FROM challenge WHERE hash = ? AND expires_at > :now",
                  IN(session_hash(r)), OUT(&arrival->person_id, &arrival->method, &arrival->next));
}

bool show_challenge(struct ctx *c, struct request *r)
{
    struct arrival arrival;
    struct person person;

    if (!read_challenge(c, r, &arrival))
        return recover_from(c, E_NOT_FOUND) && reply_done(r, c->actor.id ? "/" : "/sign-in", NULL);
    return people_get(c, arrival.person_id, &person) && reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

bool answer_challenge(struct ctx *c, struct request *r)
{
    struct arrival arrival;

    if (!read_challenge(c, r, &arrival))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_UNAUTHENTICATED, "This sign-in has expired. Start again.");
    /* It is read again, in case a change of password has ended it meanwhile. */
    return visitor_check_standing(c, arrival.person_id) && factor_take_code(c, r, arrival.person_id) && tx_begin(c)
        && tx_end(c, read_challenge(c, r, &arrival) && let_in(c, r, &arrival));
}

bool sign_out(struct ctx *c, struct request *r)
{
    return session_end(c, r) && reply_done(r, "/sign-in", "You are signed out.");
}

static bool queue_reset_link(struct ctx *c, const char *login)
{
    const char *username, *url;
    int64_t id;

    if (!db_one(c, "SELECT id, username" BY_LOGIN, IN(login), OUT(&id, &username)) || !visitor_check_standing(c, id))
        return recover_from(c, E_NOT_FOUND) || recover_from(c, E_FORBIDDEN);
    return people_password_link(c, id, HOUR, &url) && audit(c, "person.reset_asked", username, NULL)
        && people_mail(c, id, "Choose a new password",
                       text_format(c,
                                   "Choose a new password for %s here. The link works once, for an hour.\n%s\n\n"
                                   "If you did not ask for this, ignore it. Your password has not changed.",
                                   username, url));
}

bool mail_reset_link(struct ctx *c, const char *login)
{
    /* The second count shares the transaction, so that known and unknown names each cost one commit. */
    return throttle_spend(c, &resets_from, throttle_address(c)) && tx_begin(c)
        && tx_end(c, throttle_spend(c, &resets_for, login) && queue_reset_link(c, login));
}

bool send_reset_link(struct ctx *c, struct request *r)
{
    const char *login;

    return input_line(r, "username", REQUIRED, 254, &login) && mail_reset_link(c, login)
        && reply_done(r, "/sign-in", "If there is such an account, a link is on its way to its email address.");
}

static bool read_reset_link(struct ctx *c, struct request *r, struct link *link)
{
    return link_read(c, r, "/reset-password", link) || reply_suggest(r, "/forgot-password", "Get a new link");
}

bool show_reset(struct ctx *c, struct request *r)
{
    struct person person;
    struct link link;

    j_set(r->view, "sso", sign_in_sso_name());
    return read_reset_link(c, r, &link) && visitor_check_standing(c, link.person_id)
        && people_get(c, link.person_id, &person) && reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

bool reset_password(struct ctx *c, struct request *r)
{
    const char *password, *hash;
    struct person person;
    struct link link;

    return read_reset_link(c, r, &link) && visitor_check_standing(c, link.person_id)
        && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password) && password_hash(c, password, &hash)
        && people_get(c, link.person_id, &person) && tx_begin(c)
        && tx_end(c, link_use(c, r, "/reset-password", &link) && people_set_password(c, &person, hash))
        && reply_done(r, "/sign-in", "Your password is set. Sign in with it.");
}
