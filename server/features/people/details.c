#include "server/features/people/details.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

bool show_details_form(struct ctx *c, struct request *r)
{
    struct person person;

    if (!people_named(c, path_text(r, "name"), &person))
        return false;
    form_fill(r, OBJECT(c, {"full_name", J(person.full_name)}, {"email", J(person.email)}));
    return reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

static bool tell_new_address(struct ctx *c, const struct person *person, const char *email)
{
    const char *news = text_format(c, "%s has made this the email address of the account %s.", c->actor.name,
                                   person->username),
               *url;

    if (!text_equal(person->state, "active"))
        return message_address(
            c, email, "Your email address was changed",
            CONCAT(c, news, "\n\nOnce the account is open, choose a password at ", site_link(c, "/forgot-password")));
    return people_password_link(c, person->id, 7 * DAY, &url)
        && message_address(c, email, "Your account is ready",
                           text_format(c,
                                       "%s\n\nChoose a password for the portal. The link works once, for a week.\n%s",
                                       news, url));
}

/* Whoever chooses an account's address can take the account. So an admin cannot do that unnoticed to one in use.
 * The old address may be a stranger's, so it is not told the new one. */
static bool change_address(struct ctx *c, struct person *person, const char *email)
{
    bool is_used;

    if (!db_one(c, "SELECT count(*) FROM activity WHERE person_id = ?", IN(person->id), OUT(&is_used)))
        return false;
    is_used = is_used || person->has_password;
    if (is_used && !text_has_word("suspended closed", person->state))
        return fail_field(
            c, "email",
            "%s has used this account, and can change its address. If someone else has got into it, suspend it first.",
            person->username);
    if (!people_set_email(c, person, email))
        return recover_from(c, E_CONFLICT) && fail_field(c, "email", "%s is the address of someone else here.", email);
    if (is_used && !people_void_credentials(c, person->id))
        return false;
    return tell_new_address(c, person, email)
        && (!is_used
            || message_address(
                c, person->email, "Your email address was changed",
                text_format(c, "An admin has given the account %s another email address.", person->username)));
}

static bool correct(struct ctx *c, const char *username, const char *full_name, const char *email)
{
    struct person person;

    return people_named(c, username, &person)
        && (!*full_name || text_equal(full_name, person.full_name) || people_set_name(c, &person, full_name))
        && (!*email || text_equal(email, person.email) || change_address(c, &person, email));
}

bool correct_details(struct ctx *c, struct request *r)
{
    const char *username = path_text(r, "name"), *full_name, *email;

    return input_line(r, "full_name", OPTIONAL, 100, &full_name) && input_line(r, "email", OPTIONAL, 254, &email)
        && (!*email || input_email(r, "email", &email))
        && (*full_name || *email || fail_field(c, "email", "Give a name, an email address, or both.")) && tx_begin(c)
        && tx_end(c, correct(c, username, full_name, email))
        && reply_done(r, text_format(c, "/users/%s", username), "The name and the email address are saved.");
}
