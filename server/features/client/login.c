#include "server/features/client/login.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/scopes.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/features/tokens/tokens.h"

#define GRANT_TYPE "urn:ietf:params:oauth:grant-type:device_code"
#define CODE_LETTERS "BCDFGHJKLMNPQRSTVWXZ" /* which spell no word */

enum { CODE_SIZE = 8, LIFETIME_SECONDS = 600, INTERVAL_SECONDS = 1 };

static const struct throttle starts = {"device logins from", 60, 15 * MINUTE},
                             guesses = {"device codes by", 10, 15 * MINUTE};

static bool refuse(struct request *r, const char *code, const char *description)
{
    return reply_value_as(r, 400, OBJECT(r->c, {"error", J(code)}, {"error_description", J(description)}));
}

static const char *with_dash(struct ctx *c, const char *code)
{
    return text_format(c, "%.4s-%s", code, code + CODE_SIZE / 2);
}

/* An admin's rights are never given this way. NULL if one is unknown. */
static json_t *scopes_named(struct ctx *c, const char *names)
{
    json_t *asked = j_split(c, names, ' '), *found = j_array(c);

    for (const struct scope *const *scope = scopes_all(); *scope; scope++)
        if (*scope != &admin_scope && j_includes(asked, (*scope)->name))
            j_push(found, OBJECT(c, {"name", J((*scope)->name)}, {"meaning", J((*scope)->meaning)}));
    return json_array_size(found) && json_array_size(found) == json_array_size(asked) ? found : NULL;
}

bool begin_login(struct ctx *c, struct request *r)
{
    const char *name, *scopes, *secret = secret_new(c);
    struct bytes random = crypto_sha256(c, bytes_of(secret_new(c)));
    char code[CODE_SIZE + 1] = "";
    int64_t gpu_hours;

    if (!input_line(r, "client_id", REQUIRED, 60, &name) || !input_line(r, "scope", OPTIONAL, 200, &scopes)
        || !input_token_cap(r, &gpu_hours))
        return refuse(r, "invalid_request", recover(c).message);
    scopes = *scopes ? scopes : read_scope.name;
    if (!scopes_named(c, scopes))
        return refuse(r, "invalid_scope",
                      "Name scopes from the API tokens page, other than admin, with spaces between them.");
    for (size_t i = 0; i < CODE_SIZE; i++)
        code[i] = CODE_LETTERS[(unsigned char)random.data[i] % (sizeof CODE_LETTERS - 1)];
    return throttle_spend(c, &starts, throttle_address(c))
        && db_run(c, "DELETE FROM device_login WHERE expires_at < :now - 3600", IN())
        && db_run(c,
                  "INSERT INTO device_login (hash, code, name, scopes, gpu_hours_cap, address, expires_at)"
                  " VALUES (:hash, :code, :name, :scopes, nullif(:gpu_hours, -1), :address, :now + :lifetime_seconds)",
                  IN(NAMED(hash, secret_hash(c, secret)), NAMED(code, text_copy(c, code)), name, scopes, gpu_hours,
                     c->actor.address, NAMED(lifetime_seconds, LIFETIME_SECONDS)))
        && reply_value(r, OBJECT(c, {"device_code", J(secret)}, {"user_code", J(with_dash(c, code))},
                                 {"verification_uri", J(site_link(c, "/device"))}, {"expires_in", J(LIFETIME_SECONDS)},
                                 {"interval", J(INTERVAL_SECONDS)}));
}

/* The token is made only now, so that the database never holds its secret. */
static bool hand_over(struct ctx *c, const char *hash, json_t **reply)
{
    struct token_order order = {.days = USUAL_TOKEN_DAYS};
    const char *secret;

    if (!db_one(
            c,
            "DELETE FROM device_login WHERE hash = ? AND state = 'allowed' RETURNING name, scopes, coalesce(gpu_hours_cap, -1),"
            " person_id, (SELECT username FROM person WHERE id = person_id)",
            IN(hash), OUT(&order.name, &order.scopes, &order.gpu_hours, &c->actor.id, &c->actor.name))
        || !tokens_make(c, &order, &secret))
        return false;
    *reply = OBJECT(c, {"access_token", J(secret)}, {"token_type", J("Bearer")}, {"scope", J(order.scopes)},
                    {"expires_in", J(order.days * DAY)}, {"username", J(c->actor.name)});
    return true;
}

bool poll_login(struct ctx *c, struct request *r)
{
    const char *hash = secret_hash(c, input_bytes(r, "device_code").data), *state;
    json_t *reply = NULL;

    if (!text_equal(input_bytes(r, "grant_type").data, GRANT_TYPE))
        return refuse(r, "unsupported_grant_type", "The grant_type must be " GRANT_TYPE ".");
    if (!db_one(c, "SELECT iif(expires_at > :now, state, 'expired') FROM device_login WHERE hash = ?", IN(hash),
                OUT(&state)))
        return recover_from(c, E_NOT_FOUND) && refuse(r, "invalid_grant", "That login is unknown, or has been used.");
    if (text_equal(state, "pending"))
        return refuse(r, "authorization_pending", "Nobody has confirmed the code yet.");
    if (text_equal(state, "expired"))
        return refuse(r, "expired_token", "The code was not confirmed in time.");
    if (text_equal(state, "denied"))
        return refuse(r, "access_denied", "The login was refused in the browser.");
    return tx_begin(c) && tx_end(c, hand_over(c, hash, &reply)) && reply_value(r, reply);
}

/* It must be typed, and is in no link: that makes it harder to have someone confirm a stranger's. */
static bool find_login(struct ctx *c, struct request *r, json_t **login)
{
    const char *typed;

    if (!input_line(r, "code", REQUIRED, 20, &typed) || !throttle_spend(c, &guesses, c->actor.name))
        return false;
    if (!db_row(
            c,
            "SELECT code, name, scopes, gpu_hours_cap, address FROM device_login"
            " WHERE code = upper(replace(replace(?, '-', ''), ' ', '')) AND state = 'pending' AND expires_at > :now",
            IN(typed), login))
        return recover_from(c, E_NOT_FOUND)
            && fail_field(c, "code", "That code is wrong, or has expired. Check it, or run gate login again.");
    return throttle_refund(c, &guesses, c->actor.name);
}

bool show_login(struct ctx *c, struct request *r)
{
    json_t *login;

    if (!input_bytes(r, "code").size)
        return reply_value(r, OBJECT(c, {"is_decided", J(input_flag(r, "done"))}));
    if (!find_login(c, r, &login))
        return c->error.code == E_INVALID && reply_value(r, OBJECT(c, {"problem", J(recover(c).message)}));
    j_set(login, "code", with_dash(c, j_text(login, "code")));
    j_set(login, "days", USUAL_TOKEN_DAYS);
    j_set(login, "scopes", scopes_named(c, j_text(login, "scopes")));
    j_set(login, "is_elsewhere", (bool)!text_equal(j_text(login, "address"), c->actor.address));
    if (json_is_integer(j_get(login, "gpu_hours_cap")))
        form_fill(r, OBJECT(c, {"gpu_hours", J(text_of_int(c, j_int(login, "gpu_hours_cap")))}));
    return reply_value(r, OBJECT(c, {"login", J(login)}));
}

static bool decide(struct ctx *c, struct request *r, const char *state, const char *notice)
{
    int64_t gpu_hours;
    json_t *login;

    return find_login(c, r, &login) && input_token_cap(r, &gpu_hours) && tx_begin(c)
        && tx_end(
               c,
               db_run(c,
                      "UPDATE device_login SET state = :state, person_id = :me, gpu_hours_cap = nullif(:gpu_hours, -1)"
                      " WHERE code = :code AND state = 'pending'",
                      IN(state, gpu_hours, j_text(login, "code")))
                   && audit(c, CONCAT(c, "token.login_", state), c->actor.name,
                            CONCAT(c, j_text(login, "name"), " at ", j_text(login, "address"))))
        && reply_done(r, "/device?done=1", notice);
}

bool allow_login(struct ctx *c, struct request *r)
{
    return decide(c, r, "allowed", "Allowed. You can go back to your terminal.");
}

bool deny_login(struct ctx *c, struct request *r)
{
    return decide(c, r, "denied", "Refused. It gets no access.");
}

bool logins_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    return db_run(c, "UPDATE device_login SET state = 'denied' WHERE person_id = ?", IN(person_id));
}
