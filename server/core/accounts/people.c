#include "server/core/accounts/people.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "notify/mail.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/sessions.h"
#include "server/core/accounts/tokens.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"

bool people_get(struct ctx *c, int64_t id, struct person *person)
{
    return db_one(c,
                  "SELECT id, username, full_name, email, state, home, password_hash IS NOT NULL FROM person"
                  " WHERE id = ?",
                  IN(id),
                  OUT(&person->id, &person->username, &person->full_name, &person->email, &person->state, &person->home,
                      &person->has_password));
}

bool people_named(struct ctx *c, const char *username, struct person *person)
{
    int64_t id;

    return (db_one(c, "SELECT id FROM current_person WHERE username = ?", IN(username), OUT(&id))
            && people_get(c, id, person))
        || not_found(c, text_format(c, "There is nobody called %s.", username));
}

bool people_spell(struct ctx *c, const char *typed, const char **username)
{
    return db_one(c,
                  "SELECT coalesce(max(username) FILTER (WHERE username = :typed), iif(count(*) = 1,"
                  " max(username), :typed)) FROM current_person WHERE username = :typed COLLATE NOCASE",
                  IN(typed), OUT(username));
}

bool people_is_shut_out(const struct person *person)
{
    return text_has_word("suspended closed", person->state);
}

bool people_me_on_cluster(struct ctx *c, struct person *person)
{
    return people_get(c, c->actor.id, person)
        && (person->home
            || fail(c, E_FORBIDDEN, "%s is a login for the portal only, with no account on the cluster.",
                    person->username));
}

bool people_may_decide_for(struct ctx *c, int64_t person_id, bool *may)
{
    return db_one(c,
                  "SELECT ? <> :me OR (:admin AND NOT EXISTS"
                  " (SELECT 1 FROM person WHERE is_admin AND state = 'active' AND id <> :me))",
                  IN(person_id), OUT(may));
}

bool people_check_may_decide_for(struct ctx *c, int64_t person_id)
{
    bool may;

    return people_may_decide_for(c, person_id, &may)
        && (may || fail(c, E_FORBIDDEN, "You cannot decide this for yourself. Someone else has to."));
}

bool people_is_username_held(struct ctx *c, const char *username, bool *is_held)
{
    return db_one(c, "SELECT count(*) FROM current_person WHERE username = ? AND id NOT IN former_applicant",
                  IN(username), OUT(is_held));
}

bool people_is_email_held(struct ctx *c, const char *email, bool *is_held)
{
    return db_one(c, "SELECT count(*) FROM current_person WHERE email = ? AND id NOT IN former_applicant", IN(email),
                  OUT(is_held));
}

bool people_add(struct ctx *c, struct person *person, const char *password_hash)
{
    return db_run(c,
                  "UPDATE person SET state = 'lapsed', password_hash = NULL WHERE (username = :username"
                  " OR email = :email) AND id IN former_applicant",
                  IN(person->username, person->email))
        && (db_one(c,
                   "INSERT INTO person (username, full_name, email, password_hash, state, created_at)"
                   " VALUES (:username, :full_name, :email, :password_hash, 'applicant', :now) RETURNING id",
                   IN(person->username, person->full_name, person->email, password_hash), OUT(&person->id))
            || (c->error.code == E_CONFLICT
                && reword(c, "The username %s or the address %s has been taken meanwhile.", person->username,
                          person->email)))
        && audit(c, "person.added", person->username, person->email);
}

bool people_set_state(struct ctx *c, int64_t id, const char *state)
{
    const char *username;

    return db_one(c, "UPDATE person SET state = :state WHERE id = :id RETURNING username", IN(state, id),
                  OUT(&username))
        && audit(c, "person.state_changed", username, state);
}

bool people_change_state(struct ctx *c, int64_t id, const char *state)
{
    return people_set_state(c, id, state) && events_person_changed(c, id, STATE_CHANGED);
}

bool people_close(struct ctx *c, int64_t id)
{
    return people_change_state(c, id, "closed") && members_drop_from_all(c, id) && sessions_end_all(c, id)
        && tokens_revoke_all(c, id) && db_run(c, "UPDATE person SET is_admin = 0 WHERE id = ?", IN(id))
        && events_person_changed(c, id, ACCOUNT_CLOSED);
}

bool people_set_admin(struct ctx *c, const struct person *person, bool is_admin, bool *has_changed)
{
    *has_changed =
        db_one(c, "UPDATE person SET is_admin = :is_admin WHERE id = :id AND is_admin <> :is_admin RETURNING 1",
               IN(is_admin, person->id), OUT());
    if (!*has_changed)
        return recover_from(c, E_NOT_FOUND);
    return events_person_changed(c, person->id, RIGHTS_CHANGED)
        && audit(c, is_admin ? "person.made_admin" : "person.unmade_admin", person->username, NULL);
}

bool people_set_name(struct ctx *c, const struct person *person, const char *full_name)
{
    return db_run(c, "UPDATE person SET full_name = :full_name WHERE id = :id", IN(full_name, person->id))
        && audit(c, "person.name_changed", person->username, full_name);
}

bool people_set_email(struct ctx *c, const struct person *person, const char *email)
{
    if (!db_run(c, "UPDATE person SET email = :email WHERE id = :id", IN(email, person->id)))
        return c->error.code == E_CONFLICT && reword(c, "%s is the address of another account.", email);
    return links_void(c, person->id) && audit(c, "person.email_changed", person->username, email);
}

bool people_void_credentials(struct ctx *c, int64_t id)
{
    return db_run(c, "UPDATE person SET password_hash = NULL WHERE id = ?", IN(id)) && sessions_end_all(c, id)
        && tokens_revoke_all(c, id) && events_person_changed(c, id, CREDENTIALS_VOIDED);
}

bool people_adopt_account(struct ctx *c, int64_t id, int64_t uid, const char *home)
{
    return db_run(c, "UPDATE person SET state = 'active', uid = nullif(:uid, 0), home = :home WHERE id = :id",
                  IN(uid, home, id));
}

bool people_adopt_admin(struct ctx *c, const struct person *person)
{
    bool has_changed;

    return db_run(c, "UPDATE person SET state = 'active', is_directory_admin = 1 WHERE id = ?", IN(person->id))
        && people_set_admin(c, person, true, &has_changed);
}

bool people_ensure_account(struct ctx *c, int64_t id)
{
    struct person person;
    json_t *made;

    return people_get(c, id, &person) && agent_call(c, "user.ensure", OBJECT(c, {"name", J(person.username)}), &made)
        && db_run(c, "UPDATE person SET uid = :uid, home = :home WHERE id = :id",
                  IN(j_int(made, "uid"), j_text(made, "home"), id));
}

static bool change_password(struct ctx *c, const struct person *person, const char *hash)
{

    return db_run(c, "UPDATE person SET password_hash = :hash WHERE id = :id", IN(hash, person->id))
        && sessions_end_all(c, person->id) && links_void(c, person->id) && password_forgive(c, person->username)
        && password_forgive(c, person->email) && audit(c, "person.password_changed", person->username, NULL)
        && (!person->has_password || events_person_changed(c, person->id, PASSWORD_REPLACED));
}

bool people_set_password(struct ctx *c, const struct person *person, const char *hash)
{
    return tx_begin(c) && tx_end(c, change_password(c, person, hash));
}

bool people_password_link(struct ctx *c, int64_t id, int64_t lifetime_seconds, const char **url)
{
    return link_create(c, "/reset-password", id, j_object(c), lifetime_seconds, url);
}

bool input_email(struct request *r, const char *name, const char **address)
{
    return input_line(r, name, REQUIRED, 254, address)
        && (mail_address_is_valid(*address)
            || fail_field(r->c, name, "Enter one email address, such as name@example.org, without accents or spaces."));
}
