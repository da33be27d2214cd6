#include "server/people/details.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/http/visitor.h"
#include "server/people/links.h"
#include "server/people/people.h"

bool show_details_form(struct ctx *c, struct request *r)
{
    struct person person;

    if (!people_named(c, path_text(r, "name"), &person))
        return false;
    form_fill(r, OBJECT(c, {"full_name", J(person.full_name)}, {"email", J(person.email)}));
    return reply_value(r, OBJECT(c, {"username", J(person.username)}));
}

static bool tell_new_address(struct ctx *c, const struct person *person)
{
    const char *news = text_format(c, "%s has made this the email address of the account %s.", c->actor.name,
                                   person->username),
               *url;

    if (person->has_password || !text_equal(person->state, "active"))
        return people_mail(c, person->id, "Your email address was changed", news);
    return people_password_link(c, person->id, 7 * DAY, &url)
        && people_mail(c, person->id, "Your account is ready",
                       text_format(c, "%s\n\nChoose a password for the portal. The link works once, for a week.\n%s",
                                   news, url));
}

/* The old address may be a stranger's, so it is not told the new one. */
static bool change_address(struct ctx *c, const struct person *person, const char *email)
{
    if (!db_run(c, "UPDATE person SET email = ? WHERE id = ?", IN(email, person->id)))
        return recover_from(c, E_CONFLICT) && fail_field(c, "email", "%s is the address of someone else here.", email);
    return links_void(c, person->id) && sessions_end_all(c, person->id)
        && audit(c, "person.email_changed", person->username, email) && tell_new_address(c, person)
        && (!person->has_password
            || people_mail_address(
                c, person->email, "Your email address was changed",
                text_format(c, "An admin has given the account %s another email address.", person->username)));
}

static bool correct(struct ctx *c, const char *username, const char *full_name, const char *email)
{
    struct person person;

    return people_named(c, username, &person)
        && (!*full_name || text_equal(full_name, person.full_name)
            || (db_run(c, "UPDATE person SET full_name = ? WHERE id = ?", IN(full_name, person.id))
                && audit(c, "person.name_changed", username, full_name)))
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
