#include "server/features/sign_in/handlers.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/people.h"
#include "server/core/accounts/sessions.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/events.h"

static const struct throttle email_changes = {"email change by", 5, HOUR};

bool describe_ways_in(struct ctx *c, int64_t person_id, json_t **ways)
{
    struct passwords passwords;

    json_t *others = j_object(c);

    if (!passwords_of(c, person_id, &passwords) || !events_ways_in_panel(c, person_id, others)
        || !db_row(c, "SELECT max(created_at) AS second_factor_at FROM second_factor WHERE person_id = ?",
                   IN(person_id), ways))
        return false;
    j_set(*ways, "sso", j_text(others, "provider"));
    j_set(*ways, "sso_label", j_text(others, "sso_label"));
    j_set(*ways, "has_password", (bool)passwords.hash);
    j_set(*ways, "has_directory", (bool)passwords.directory_name);
    return true;
}

bool show_account(struct ctx *c, struct request *r)
{
    json_t *me, *ways;

    j_set(r->view, "tab", "account");
    return describe_ways_in(c, c->actor.id, &ways) && json_object_update(r->view, ways) == 0
        && db_row(c, "SELECT username, full_name, email, state, is_admin, uid, home FROM person WHERE id = :me", IN(),
                  &me)
        && reply_value(r, me);
}

/* The link proves the mailbox, so this needs no recent sign-in. */
bool ask_for_first_password(struct ctx *c, struct request *r)
{
    return mail_reset_link(c, c->actor.name)
        && reply_done(r, "/account", "A link is on its way to your email address.");
}

bool change_password(struct ctx *c, struct request *r)
{
    const char *password, *hash;
    struct person me;

    return session_prove(c, r, "old_password") && input_verbatim(r, "password", PASSWORD_MAX_BYTES, &password)
        && password_hash(c, password, &hash) && people_get(c, c->actor.id, &me) && tx_begin(c)
        && tx_end(c, people_set_password(c, &me, hash) && session_start(c, r, me.id, "password", clock_now()))
        && reply_done(r, "/account", "Your password is changed, and your other browsers are signed out.");
}

static bool mail_change_link(struct ctx *c, const char *email)
{
    const char *url;

    return link_create(c, "/confirm-email", c->actor.id, OBJECT(c, {"email", J(email)}), DAY, &url)
        && audit(c, "person.email_change_asked", c->actor.name, email)
        && message_address(c, email, "Confirm your new address",
                           text_format(c,
                                       "Make this the address of %s here. The link works once, for a day.\n%s\n\n"
                                       "If you did not ask for this, ignore it.",
                                       c->actor.name, url));
}

bool ask_to_change_email(struct ctx *c, struct request *r)
{
    const char *email;

    return input_email(r, "email", &email) && throttle_spend(c, &email_changes, c->actor.name) && tx_begin(c)
        && tx_end(c, mail_change_link(c, email))
        && reply_done(r, "/account",
                      text_format(c, "Open the link that is on its way to %s to finish the change.", email));
}

bool show_email_change(struct ctx *c, struct request *r)
{
    struct person person;
    struct link link;

    return link_read(c, r, "/confirm-email", &link) && people_get(c, link.person_id, &person)
        && reply_value(r, OBJECT(c, {"username", J(person.username)}, {"email", J(j_text(link.data, "email"))}));
}

static bool apply_email_change(struct ctx *c, struct request *r)
{
    struct person person;
    struct link link;

    if (!link_use(c, r, "/confirm-email", &link) || !people_check_may_sign_in(c, link.person_id)
        || !people_get(c, link.person_id, &person))
        return false;

    const char *email = j_text(link.data, "email");
    return people_set_email(c, &person, email)
        && message_address(c, person.email, "Your email address was changed",
                           text_format(c, "Mail for %s now goes to %s.\n\nIf that was not you, tell an admin at once.",
                                       person.username, email));
}

bool change_email(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, apply_email_change(c, r)) && reply_done(r, "/", "Your email address is changed.");
}
