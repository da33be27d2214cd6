#include "server/features/sso/identities.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/sso/provider.h"

static const char *plain_claim(const json_t *claims, const char *name)
{
    const char *text = j_key_text(claims, name);

    return text && strlen(text) <= 255 && !text_has_control(text, "") ? text : "";
}

static bool says_yes(const json_t *claim)
{
    return json_is_true(claim) || (json_is_string(claim) && text_has_word("true True 1", json_string_value(claim)));
}

struct identity identity_from(struct ctx *c, const json_t *claims)
{
    const char *email = plain_claim(claims, "email"), *login = plain_claim(claims, "preferred_username");

    return (struct identity){
        .subject = j_text(claims, "sub"),
        .label = *email                      ? email
               : *login                      ? login
               : *plain_claim(claims, "sub") ? j_text(claims, "sub")
                                             : "(no name)",
        .full_name = plain_claim(claims, "name"),
        .email = email,
        .username = *sso.username_claim ? plain_claim(claims, sso.username_claim) : "",
        .is_email_verified =
            *email && says_yes(j_get(claims, j_get(claims, "email_verified") ? "email_verified" : ENTRA_VERIFIED)),
    };
}

bool identity_owner(struct ctx *c, const char *subject, int64_t *person_id)
{
    *person_id = 0;
    return db_one(c,
                  "SELECT person_id FROM sso_identity JOIN person ON person.id = person_id WHERE issuer = :issuer"
                  " AND subject = :subject AND person.state <> 'lapsed'",
                  IN(sso.issuer, subject), OUT(person_id))
        || recover_from(c, E_NOT_FOUND);
}

/* The provider's word alone opens only an account that nobody has taken up, and an admin's only if root imported it. */
static bool is_unclaimed(struct ctx *c, int64_t person_id, const char *subject, bool *is_so)
{
    return db_one(c,
                  "SELECT password_hash IS NULL AND (NOT is_admin OR is_directory_admin) AND NOT EXISTS (SELECT 1"
                  " FROM second_factor WHERE person_id = person.id) AND NOT EXISTS (SELECT 1 FROM sso_identity"
                  " WHERE person_id = person.id AND issuer = :issuer)"
                  " AND coalesce((SELECT former_subject <> :subject FROM sso_vacancy WHERE person_id = person.id),"
                  " NOT EXISTS (SELECT 1 FROM activity WHERE person_id = person.id)) FROM person"
                  " WHERE id = :person_id",
                  IN(sso.issuer, subject, person_id), OUT(is_so));
}

/* If the email and the username point at two people, neither is taken. */
static bool adopt(struct ctx *c, const struct identity *identity, int64_t *person_id)
{
    const char *email = sso.links_by_email && identity->is_email_verified ? identity->email : NULL;
    bool is_free;
    int64_t id;

    *person_id = 0;
    if (!db_one(c,
                "SELECT min(id) FROM person WHERE person.state <> 'lapsed' AND (email = :email"
                " OR (username = :username AND (home IS NOT NULL OR is_directory_admin)))"
                " GROUP BY '' HAVING count(*) = 1",
                IN(email, identity->username), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    if (!is_unclaimed(c, id, identity->subject, &is_free))
        return false;
    *person_id = is_free ? id : 0;
    return !is_free || (people_check_may_sign_in(c, id) && identity_link(c, identity, id));
}

bool identity_adopt(struct ctx *c, const struct identity *identity, int64_t *person_id)
{
    return tx_begin(c) && tx_end(c, adopt(c, identity, person_id));
}

bool identity_link(struct ctx *c, const struct identity *identity, int64_t person_id)
{
    struct person person;

    return people_get(c, person_id, &person)
        && db_run(c,
                  "DELETE FROM sso_identity WHERE issuer = :issuer AND subject = :subject AND NOT EXISTS (SELECT 1"
                  " FROM person WHERE id = person_id AND person.state <> 'lapsed')",
                  IN(sso.issuer, identity->subject))
        && (db_run(c,
                   "INSERT INTO sso_identity (issuer, subject, person_id, label, created_at)"
                   " VALUES (:issuer, :subject, :person_id, :label, :now)",
                   IN(sso.issuer, identity->subject, person_id, identity->label))
            || (c->error.code == E_CONFLICT
                && reword(c, "%s or %s is linked already. Unlink that first, on the Account page.", person.username,
                          identity->label)))
        && db_run(c, "DELETE FROM sso_vacancy WHERE person_id = ?", IN(person_id))
        && audit(c, "sso.linked", person.username, identity->subject)
        && message_alert(c, person_id, "Single sign-on was linked",
                         text_format(c,
                                     "%s can now sign in with %s, as %s.\n\n"
                                     "If that was not you, unlink it and tell an admin:\n%s",
                                     person.username, sso.name, identity->label, site_link(c, "/account")));
}

bool identity_unlink(struct ctx *c, const struct person *person)
{
    const char *subject, *label;

    return (db_one(c, "DELETE FROM sso_identity WHERE issuer = :issuer AND person_id = :id RETURNING subject, label",
                   IN(sso.issuer, person->id), OUT(&subject, &label))
            || not_found(c, "Nothing is linked to this account."))
        && (person->id == c->actor.id
            || db_run(c, "REPLACE INTO sso_vacancy (person_id, former_subject) VALUES (:id, :subject)",
                      IN(person->id, subject)))
        && audit(c, "sso.unlinked", person->username, subject)
        && message_alert(
               c, person->id, "Single sign-on was unlinked",
               text_format(c, "%s is no longer linked to %s at %s.\n\nIf you did not expect this, tell an admin.",
                           person->username, label, sso.name));
}
