#include "server/features/sign_in/sign_in.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/people.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/http/visitor.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/events.h"
#include "server/features/sign_in/factor.h"
#include "server/features/sign_in/handlers.h"

#define CHALLENGE_SECONDS (10 * MINUTE)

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
        return reply_done(r, site.trial_pages ? "/jobs" : "/home", NULL);
    return db_one(c, "SELECT max(id) FROM request WHERE person_id = :me", IN(), OUT(&request_id))
        && reply_done(r, text_format(c, "/requests/%" PRId64, request_id), NULL);
}

bool show_sign_in(struct ctx *c, struct request *r)
{
    json_t *ways = j_object(c);

    return events_ways_in_panel(c, 0, ways)
        && reply_value(
               r, OBJECT(c, {"sso", J(j_text(ways, "provider"))}, {"has_directory", J((bool)password_ask_directory)}));
}

const char *sign_in_next_page(struct request *r)
{
    const char *next = input_bytes(r, "next").data;

    return next[0] == '/' && next[1] != '/' && text_only(next, LOWER UPPER DIGITS "/-_.~?&=%+@", 1000) ? next : "/";
}

static bool let_in(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    return people_check_may_sign_in(c, arrival->person_id)
        && session_start(c, r, arrival->person_id, arrival->method, arrival->proved_at)
        && audit(c, "person.signed_in", c->actor.name, arrival->method)
        && reply_done(r, r->visitor->owes_second_factor ? "/account/second-factor" : arrival->next, NULL);
}

static bool ask_for_code(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    return people_check_may_sign_in(c, arrival->person_id)
        && session_await_code(c, r, arrival->person_id, arrival->method, arrival->next, CHALLENGE_SECONDS)
        && reply_done(r, "/sign-in/code", NULL);
}

bool sign_in_admit(struct ctx *c, struct request *r, const struct arrival *arrival)
{
    bool has_factor;

    return tx_begin(c)
        && tx_end(c, factor_is_on(c, arrival->person_id, &has_factor)
                         && (has_factor ? ask_for_code : let_in)(c, r, arrival));
}

/* By username or email. A username can look like an address, and then comes first. */
static bool find_login(struct ctx *c, const char *login, int64_t *id)
{
    const char *username;

    return people_spell(c, login, &username)
        && db_one(c,
                  "SELECT id FROM current_person WHERE username = :username OR email = :login"
                  " ORDER BY username = :username DESC",
                  IN(username, login), OUT(id));
}

bool sign_in(struct ctx *c, struct request *r)
{
    struct arrival arrival = {.proved_at = clock_now(), .next = sign_in_next_page(r)};
    const char *login, *password;

    return input_line(r, "username", REQUIRED, 254, &login)
        && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        && (find_login(c, login, &arrival.person_id) || recover_from(c, E_NOT_FOUND))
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
    return people_check_may_sign_in(c, arrival.person_id) && factor_take_code(c, r, arrival.person_id) && tx_begin(c)
        && tx_end(c, read_challenge(c, r, &arrival) && let_in(c, r, &arrival));
}

bool sign_out(struct ctx *c, struct request *r)
{
    return session_end(c, r) && reply_done(r, "/sign-in", "You are signed out.");
}

static bool queue_reset_link(struct ctx *c, const char *login)
{
    struct person person;
    const char *url;
    int64_t id;

    if (!find_login(c, login, &id) || !people_check_may_sign_in(c, id))
        return recover_from(c, E_NOT_FOUND) || recover_from(c, E_FORBIDDEN);
    return people_get(c, id, &person) && people_password_link(c, id, HOUR, &url)
        && audit(c, "person.reset_asked", person.username, NULL)
        && message_address(c, person.email, "Choose a new password",
                           text_format(c,
                                       "Choose a new password for %s here. The link works once, for an hour.\n%s\n\n"
                                       "If you did not ask for this, ignore it. Your password has not changed.",
                                       person.username, url));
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
    json_t *ways = j_object(c);

    if (!events_ways_in_panel(c, 0, ways))
        return false;
    j_set(r->view, "sso", j_text(ways, "provider"));
    return read_reset_link(c, r, &link) && people_check_may_sign_in(c, link.person_id)
        && people_get(c, link.person_id, &person) && reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

bool reset_password(struct ctx *c, struct request *r)
{
    const char *password, *hash;
    struct person person;
    struct link link;

    return read_reset_link(c, r, &link) && people_check_may_sign_in(c, link.person_id)
        && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password) && password_hash(c, password, &hash)
        && people_get(c, link.person_id, &person) && tx_begin(c)
        && tx_end(c, link_use(c, r, "/reset-password", &link) && people_set_password(c, &person, hash))
        && reply_done(r, "/sign-in", "Your password is set. Sign in with it.");
}
