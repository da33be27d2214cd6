#include "server/features/sign_in/handlers.h"

#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"
#include "server/core/http/visitor.h"
#include "server/features/sign_in/factor.h"
#include "server/features/sign_in/seal.h"
#include "server/features/sign_in/totp.h"

enum { SECRET_BYTES = 20 };

/* Kept with the browser's sign-in, so that reloading the page does not undo a scan. */
static bool offered_secret(struct ctx *c, struct request *r, const char **secret)
{
    const char *sealed;

    return seal_secret(c, totp_random(c, SECRET_BYTES), &sealed) && session_keep_secret(c, r, &sealed)
        && seal_open(c, sealed, secret);
}

static bool show_offer(struct ctx *c, struct request *r)
{
    const char *secret;
    json_t *picture;

    return offered_secret(c, r, &secret) && totp_qr_code(c, totp_address(c, secret, site.name, c->actor.name), &picture)
        && reply_value(r, OBJECT(c, {"secret", J(secret)}, {"picture", J(picture)},
                                 {"is_owed", J(r->visitor->owes_second_factor)}));
}

bool show_factor(struct ctx *c, struct request *r)
{
    json_t *factor;

    j_set(r->view, "tab", "second-factor");
    if (!db_row(c,
                "SELECT created_at, (SELECT count(*) FROM recovery_code WHERE person_id = :me) AS codes_left,"
                " :admin AND ? AS is_required FROM second_factor WHERE person_id = :me",
                IN(admins_need_second_factor), &factor))
        return recover_from(c, E_NOT_FOUND) && show_offer(c, r);
    return reply_value(r, factor);
}

static bool reply_codes(struct ctx *c, struct request *r, const json_t *codes)
{
    return reply_value(r, OBJECT(c, {"codes", J(j_join(c, codes, "\n"))}));
}

static bool enrol(struct ctx *c, struct request *r, json_t **codes)
{
    const char *secret;
    bool is_on;

    return factor_is_on(c, c->actor.id, &is_on) && (!is_on || fail(c, E_CONFLICT, "You have a second factor already."))
        && offered_secret(c, r, &secret) && factor_turn_on(c, r, secret, codes) && sessions_end_others(c, r)
        && session_keep_secret(c, r, &(const char *){NULL})
        && session_become(c, r->visitor, c->actor.id); /* an admin may just have gained their rights */
}

bool turn_factor_on(struct ctx *c, struct request *r)
{
    json_t *codes;

    return tx_begin(c) && tx_end(c, enrol(c, r, &codes)) && reply_codes(c, r, codes);
}

bool renew_recovery_codes(struct ctx *c, struct request *r)
{
    json_t *codes;

    return factor_take_code(c, r, c->actor.id) && tx_begin(c) && tx_end(c, factor_renew_codes(c, &codes))
        && reply_codes(c, r, codes);
}

bool turn_factor_off(struct ctx *c, struct request *r)
{
    return factor_take_code(c, r, c->actor.id) && tx_begin(c) && tx_end(c, factor_turn_off(c))
        && reply_done(r, "/account/second-factor", "Your second factor is off.");
}

bool show_ways_in(struct ctx *c, struct request *r)
{
    struct person person;
    json_t *ways;

    if (!people_named(c, path_text(r, "name"), &person) || !describe_ways_in(c, person.id, &ways))
        return false;
    j_set(ways, "username", person.username);
    j_set(ways, "full_name", person.full_name);
    j_set(ways, "is_me", (bool)(person.id == c->actor.id));
    return reply_value(r, ways);
}

bool reset_factor(struct ctx *c, struct request *r)
{
    struct person person;

    return people_named(c, path_text(r, "name"), &person)
        && (person.id != c->actor.id
            || fail(c, E_FORBIDDEN, "Turn your own second factor off with a code, or ask another admin to reset it."))
        && factor_reset(c, &person)
        && reply_done(r, text_format(c, "/users/%s/sign-in", person.username),
                      "The second factor is reset. They are signed out everywhere, and have been mailed.");
}
