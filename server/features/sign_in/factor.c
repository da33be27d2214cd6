#include "server/features/sign_in/factor.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/features/sign_in/seal.h"
#include "server/features/sign_in/totp.h"

#define WRONG_CODE "That is not the right code. Enter the one that your app shows now, and check the phone's clock."

enum { RECOVERY_CODES = 10, RECOVERY_BYTES = 10 };

/* Six digits are few, so a patient guesser meets a second limit. */
static const struct throttle in_a_row = {"codes for", 5, 15 * MINUTE}, in_a_day = {"codes in a day for", 20, DAY};

bool factor_is_on(struct ctx *c, int64_t person_id, bool *is_on)
{
    return db_one(c, "SELECT count(*) FROM second_factor WHERE person_id = ?", IN(person_id), OUT(is_on));
}

static const char *without_gaps(struct ctx *c, const char *code)
{
    struct buffer plain = buffer_new(c);

    for (const char *at = text_lower(c, code); *at; at++)
        if (*at != ' ' && *at != '-')
            buffer_add_char(&plain, *at);
    return plain.data;
}

static bool input_code(struct request *r, const char **code)
{
    if (!input_line(r, "code", REQUIRED, 40, code))
        return false;
    *code = without_gaps(r->c, *code);
    return true;
}

static bool tell(struct ctx *c, int64_t person_id, const char *subject, const char *text)
{
    return message_alert(c, person_id, subject,
                         text_format(c, "%s\n%s\n\nIf you did not expect this, change your password and tell an admin.",
                                     text, site_link(c, "/account/second-factor")));
}

static bool use_recovery_code(struct ctx *c, const struct person *person, const char *code)
{
    int64_t left;

    if (!db_one(c, "DELETE FROM recovery_code WHERE person_id = :id AND hash = :hash RETURNING 1",
                IN(person->id, NAMED(hash, secret_hash(c, code))), OUT()))
        return recover_from(c, E_NOT_FOUND)
            && fail_field(c, "code", "%s",
                          text_only(code, DIGITS, 8) ? WRONG_CODE
                                                     : "That is not one of your recovery codes, or it has been used.");
    return db_one(c, "SELECT count(*) FROM recovery_code WHERE person_id = ?", IN(person->id), OUT(&left))
        && audit(c, "second_factor.recovery_code_used", person->username, NULL)
        && tell(c, person->id, "A recovery code was used",
                text_format(c, "A recovery code of %s was used, which leaves %" PRId64 ". You can make new ones here:",
                            person->username, left));
}

static bool use_code(struct ctx *c, const struct person *person, const char *sealed, const char *code)
{
    const char *secret = "";

    if (text_only(code, DIGITS, 8) && !seal_open(c, sealed, &secret)) /* a recovery code needs no key */
        return false;
    int64_t step = *secret ? totp_step_of(c, secret, code, clock_now()) : 0;
    if (!step)
        return use_recovery_code(c, person, code);
    return db_one(c,
                  "UPDATE second_factor SET last_step = :step WHERE person_id = :id AND last_step < :step"
                  " RETURNING 1",
                  IN(step, person->id), OUT())
        || (recover_from(c, E_NOT_FOUND) && fail_field(c, "code", "That code has been used. Wait for the next one."));
}

bool factor_take_code(struct ctx *c, struct request *r, int64_t person_id)
{
    const char *code, *secret;
    struct person person;

    if (!db_one(c, "SELECT secret FROM second_factor WHERE person_id = ?", IN(person_id), OUT(&secret)))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_CONFLICT, "You have no second factor.");
    return input_code(r, &code) && people_get(c, person_id, &person) && throttle_spend(c, &in_a_row, person.username)
        && throttle_spend(c, &in_a_day, person.username) && tx_begin(c)
        && tx_end(c, use_code(c, &person, secret, code) && throttle_clear(c, &in_a_row, person.username)
                         && throttle_refund(c, &in_a_day, person.username));
}

static bool make_recovery_codes(struct ctx *c, json_t **codes)
{
    *codes = j_array(c);
    if (!db_run(c, "DELETE FROM recovery_code WHERE person_id = :me", IN()))
        return false;
    for (int i = 0; i < RECOVERY_CODES; i++) {
        const char *code = text_lower(c, totp_random(c, RECOVERY_BYTES));

        if (!db_run(c, "INSERT INTO recovery_code (person_id, hash) VALUES (:me, ?)", IN(secret_hash(c, code))))
            return false;
        j_push(*codes, text_format(c, "%.4s-%.4s-%.4s-%.4s", code, code + 4, code + 8, code + 12));
    }
    return true;
}

bool factor_turn_on(struct ctx *c, struct request *r, const char *secret, json_t **codes)
{
    const char *code, *sealed;

    if (!input_code(r, &code) || !seal_secret(c, secret, &sealed))
        return false;
    int64_t step = totp_step_of(c, secret, code, clock_now());
    return (step || fail_field(c, "code", WRONG_CODE))
        && db_run(c,
                  "INSERT INTO second_factor (person_id, secret, last_step, created_at)"
                  " VALUES (:me, :sealed, :step, :now)",
                  IN(sealed, step))
        && make_recovery_codes(c, codes) && audit(c, "second_factor.turned_on", c->actor.name, NULL)
        && tell(c, c->actor.id, "A second factor was set up",
                text_format(c, "Signing in as %s now needs a code from an authenticator app.", c->actor.name));
}

bool factor_renew_codes(struct ctx *c, json_t **codes)
{
    return make_recovery_codes(c, codes) && audit(c, "second_factor.codes_renewed", c->actor.name, NULL)
        && tell(c, c->actor.id, "New recovery codes were made",
                text_format(c, "The earlier recovery codes of %s no longer work.", c->actor.name));
}

bool factor_turn_off(struct ctx *c)
{
    return db_run(c, "DELETE FROM second_factor WHERE person_id = :me", IN())
        && audit(c, "second_factor.turned_off", c->actor.name, NULL)
        && tell(c, c->actor.id, "Your second factor was turned off",
                text_format(c, "Signing in as %s no longer needs a code.", c->actor.name));
}

static bool take_away(struct ctx *c, const struct person *person)
{
    if (!db_one(c, "DELETE FROM second_factor WHERE person_id = ? RETURNING 1", IN(person->id), OUT()))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_CONFLICT, "%s has no second factor.", person->username);
    return sessions_end_all(c, person->id) && throttle_clear(c, &in_a_row, person->username)
        && throttle_clear(c, &in_a_day, person->username) && audit(c, "second_factor.reset", person->username, NULL)
        && tell(c, person->id, "Your second factor was reset",
                text_format(
                    c, "An admin has taken away the second factor of %s. Set up a new one here:", person->username));
}

bool factor_reset(struct ctx *c, const struct person *person)
{
    return tx_begin(c) && tx_end(c, take_away(c, person));
}
