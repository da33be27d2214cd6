#include "server/people/people.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "notify/html.h"
#include "notify/mail.h"
#include "server/http/password.h"
#include "server/http/site.h"
#include "server/http/visitor.h"
#include "server/people/links.h"

#define SELECT_PERSON "SELECT id, username, full_name, email, state, home, password_hash IS NOT NULL FROM person"
#define INTO_PERSON(p)                                                                                                 \
    OUT(&(p)->id, &(p)->username, &(p)->full_name, &(p)->email, &(p)->state, &(p)->home, &(p)->has_password)
#define IS_FORMER_APPLICANT                                                                                            \
    "(person.state = 'applicant' AND NOT EXISTS"                                                                       \
    " (SELECT 1 FROM request WHERE person_id = person.id AND request.state NOT IN ('rejected', 'withdrawn')))"

bool people_get(struct ctx *c, int64_t id, struct person *person)
{
    return db_one(c, SELECT_PERSON " WHERE id = ?", IN(id), INTO_PERSON(person));
}

bool people_named(struct ctx *c, const char *username, struct person *person)
{
    return db_one(c, SELECT_PERSON " WHERE username = ? AND " PERSON_IS_CURRENT, IN(username), INTO_PERSON(person))
        || not_found(c, text_format(c, "There is nobody called %s.", username));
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
    return db_one(
        c, "SELECT count(*) FROM person WHERE username = ? AND " PERSON_IS_CURRENT " AND NOT " IS_FORMER_APPLICANT,
        IN(username), OUT(is_held));
}

bool people_is_email_held(struct ctx *c, const char *email, bool *is_held)
{
    return db_one(c,
                  "SELECT count(*) FROM person WHERE email = ? AND " PERSON_IS_CURRENT " AND NOT " IS_FORMER_APPLICANT,
                  IN(email), OUT(is_held));
}

bool people_add(struct ctx *c, struct person *person, const char *password_hash)
{
    return db_run(
               c,
               "UPDATE person SET state = 'lapsed', password_hash = NULL WHERE (username = ? OR email = ?) AND " IS_FORMER_APPLICANT,
               IN(person->username, person->email))
        && (db_one(c,
                   "INSERT INTO person (username, full_name, email, password_hash, state, created_at)"
                   " VALUES (?, ?, ?, ?, 'applicant', :now) RETURNING id",
                   IN(person->username, person->full_name, person->email, password_hash), OUT(&person->id))
            || (c->error.code == E_CONFLICT
                && reword(c, "The username %s or the address %s has been taken meanwhile.", person->username,
                          person->email)))
        && audit(c, "person.added", person->username, person->email);
}

bool people_set_state(struct ctx *c, int64_t id, const char *state)
{
    const char *username;

    return db_one(c, "UPDATE person SET state = ? WHERE id = ? RETURNING username", IN(state, id), OUT(&username))
        && audit(c, "person.state_changed", username, state);
}

bool people_ensure_account(struct ctx *c, int64_t id)
{
    struct person person;
    json_t *made;

    return people_get(c, id, &person) && agent_call(c, "user.ensure", OBJECT(c, {"name", J(person.username)}), &made)
        && db_run(c, "UPDATE person SET uid = ?, home = ? WHERE id = ?",
                  IN(j_int(made, "uid"), j_text(made, "home"), id));
}

static bool change_password(struct ctx *c, const struct person *person, const char *hash)
{
    const char *notice =
        text_format(c,
                    "The password of %s has been changed, and every browser was signed out.\n\n"
                    "If that was not you, choose a new one, check your SSH keys and API tokens, and tell an admin:\n%s",
                    person->username, site_link(c, "/forgot-password"));

    return db_run(c, "UPDATE person SET password_hash = ? WHERE id = ?", IN(hash, person->id))
        && sessions_end_all(c, person->id) && links_void(c, person->id) && password_forgive(c, person->username)
        && password_forgive(c, person->email) && audit(c, "person.password_changed", person->username, NULL)
        && (!person->has_password || people_mail(c, person->id, "Your password was changed", notice));
}

bool people_set_password(struct ctx *c, const struct person *person, const char *hash)
{
    return tx_begin(c) && tx_end(c, change_password(c, person, hash));
}

bool people_password_link(struct ctx *c, int64_t id, int64_t lifetime_seconds, const char **url)
{
    return link_create(c, "/reset-password", id, j_object(c), lifetime_seconds, url);
}

bool people_mail_address(struct ctx *c, const char *address, const char *subject, const char *text)
{
    const char *body = text_format(c, "%s\n\n-- \n%s, %s", text, site.name, site.url);

    return mail_queue_both(c, address, text_format(c, "[%s] %s", site.name, subject), body,
                           html_letter(c, subject, body, site.url));
}

bool people_mail(struct ctx *c, int64_t id, const char *subject, const char *text)
{
    struct person person;

    return people_get(c, id, &person) && people_mail_address(c, person.email, subject, text);
}

bool people_mail_admins(struct ctx *c, const char *subject, const char *text)
{
    json_t *addresses, *address;
    size_t i;

    if (!db_column(c, "SELECT email FROM person WHERE is_admin AND state = 'active' AND id <> :me", IN(), &addresses))
        return false;
    json_array_foreach (addresses, i, address)
        if (!people_mail_address(c, json_string_value(address), subject, text))
            return false;
    return true;
}

bool input_email(struct request *r, const char *name, const char **address)
{
    return input_line(r, name, REQUIRED, 254, address)
        && (mail_address_is_valid(*address)
            || fail_field(r->c, name, "Enter one email address, such as name@example.org, without accents or spaces."));
}
