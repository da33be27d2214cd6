#include "server/features/lifecycle/states.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/members.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

static bool check_state(struct ctx *c, const struct person *person, const char *states, const char *deed)
{
    if (text_has_word(states, person->state))
        return true;
    if (text_equal(person->state, "applicant"))
        return fail(c, E_CONFLICT, "%s has only applied. Decide their request instead.", person->username);
    if (text_equal(person->state, "provisioning"))
        return fail(c, E_CONFLICT, "The account %s is still being made. Try again when it is ready.", person->username);
    return fail(c, E_CONFLICT, "The account %s is %s, so it cannot be %s.", person->username, person->state, deed);
}

static bool check_an_admin_remains(struct ctx *c, const struct person *person)
{
    bool has_another;

    if (!db_one(c, "SELECT count(*) FROM person WHERE is_admin AND state = 'active' AND id <> ?", IN(person->id),
                OUT(&has_another)))
        return false;
    return has_another || fail(c, E_CONFLICT, "%s is the only admin. Name another first.", person->username);
}

/* An account that is still being made may work already, once it has its Unix user. */
static bool check_may_shut_out(struct ctx *c, const struct person *person, const char *deed)
{
    if (!check_state(c, person, person->home ? "provisioning active suspended" : "active suspended", deed))
        return false;
    if (person->id == c->actor.id)
        return fail(c, E_CONFLICT, "Your own account can be %s only by another admin.", deed);
    return check_an_admin_remains(c, person);
}

static bool shut_out(struct ctx *c, const struct person *person, const char *state, const char *cause,
                     const char *reason, const char *cancels)
{
    bool is_closing = text_equal(state, "closed");

    if (!db_run(c,
                "INSERT INTO suspension (person_id, actor_id, cause, reason, cancels, created_at)"
                " VALUES (:id, nullif(:me, 0), :cause, :reason, :cancels, :now) ON CONFLICT DO UPDATE"
                " SET actor_id = excluded.actor_id, cause = excluded.cause, reason = excluded.reason,"
                " cancels = coalesce(excluded.cancels, cancels), created_at = :now",
                IN(person->id, cause, reason, cancels))
        || !links_void(c, person->id))
        return false;
    if (is_closing ? !people_close(c, person->id) : !people_change_state(c, person->id, state))
        return false;
    return audit(c, text_format(c, "person.%s", state), person->username, reason);
}

/* They cannot open the portal, so the mail says whom to write to. */
static bool tell_shut_out(struct ctx *c, const struct person *person, const char *state, const char *reason,
                          const char *jobs)
{
    json_t *admins;

    return db_column(c, "SELECT email FROM person WHERE is_admin AND state = 'active' ORDER BY id LIMIT 3", IN(),
                     &admins)
        && message_alert(c, person->id, text_format(c, "Your account is %s", state),
                         text_format(c,
                                     "Your account %s is %s.\n\n%s%sYou cannot sign in, log in or start jobs. %s "
                                     "No file has been deleted.\n\nTo ask about it, write to %s",
                                     person->username, state, reason, *reason ? "\n\n" : "", jobs,
                                     j_join(c, admins, " or ")));
}

bool account_suspend(struct ctx *c, const struct person *person, const char *cause, const char *reason,
                     bool cancels_running_jobs)
{
    return check_may_shut_out(c, person, "suspended")
        && shut_out(c, person, "suspended", cause, reason, cancels_running_jobs ? "running" : NULL)
        && tell_shut_out(c, person, "suspended", reason,
                         cancels_running_jobs ? "Your running jobs are cancelled, and the others wait."
                                              : "Your running jobs go on, and the others wait.");
}

bool account_resume(struct ctx *c, const struct person *person, const char *reason)
{
    bool has_ended, is_unfinished;

    if (!check_state(c, person, "suspended closed", "resumed")
        || !db_one(c, "SELECT count(*) FROM term WHERE person_id = ? AND ends_at <= :now", IN(person->id),
                   OUT(&has_ended))
        || !db_one(c, "SELECT count(*) FROM unfinished_account WHERE person_id = ?", IN(person->id),
                   OUT(&is_unfinished)))
        return false;
    if (has_ended)
        return fail(c, E_CONFLICT, "The end date of %s has passed. Move it, or take it away.", person->username);

    const char *text = text_format(c, "Your account %s is open again.\n\n%s%s%s", person->username, reason,
                                   *reason ? "\n\n" : "", site_link(c, "/sign-in"));
    return db_run(c, "DELETE FROM suspension WHERE person_id = ?", IN(person->id)) && members_forget_led(c, person->id)
        && people_change_state(c, person->id, is_unfinished ? "provisioning" : "active")
        && audit(c, "person.resumed", person->username, reason)
        && message_alert(c, person->id, "Your account is open again", text);
}

bool account_close(struct ctx *c, const struct person *person, const char *reason)
{
    return check_may_shut_out(c, person, "closed") && shut_out(c, person, "closed", "admin", reason, "all")
        && tell_shut_out(c, person, "closed", reason, "Your jobs are cancelled.");
}

bool account_set_admin(struct ctx *c, const struct person *person, bool is_admin)
{
    const char *news = text_format(c, "%s is %s an admin", person->username, is_admin ? "now" : "no longer");
    const char *text =
        text_format(c, "%s, as %s has decided.\n\n%s", news, c->actor.name, site_link(c, "/users?show=admins"));

    bool has_changed;

    if (!(is_admin ? check_state(c, person, "active", "made an admin") : check_an_admin_remains(c, person)))
        return false;
    if (!people_set_admin(c, person, is_admin, &has_changed))
        return false;
    if (!has_changed)
        return true;
    if (!message_admins(c, news, text))
        return false;
    if (is_admin) /* they have heard as one of the admins */
        return true;
    return message_person(c, person->id, news, text);
}
