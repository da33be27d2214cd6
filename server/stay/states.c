#include "server/stay/states.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/groups/invitations.h"
#include "server/http/site.h"
#include "server/http/visitor.h"
#include "server/keys/keys.h"
#include "server/models/models.h"
#include "server/people/links.h"
#include "server/stay/stay.h"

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
    return db_one(c, "SELECT 1 FROM person WHERE is_admin AND state = 'active' AND id <> ?", IN(person->id), OUT())
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_CONFLICT, "%s is the only admin. Name another first.", person->username));
}

/* An account that is still being made may work already, once it has its Unix user. */
static bool check_may_shut_out(struct ctx *c, const struct person *person, const char *deed)
{
    return check_state(c, person, person->home ? "provisioning active suspended" : "active suspended", deed)
        && (person->id != c->actor.id || fail(c, E_CONFLICT, "Your own account can be %s only by another admin.", deed))
        && check_an_admin_remains(c, person);
}

static bool set_readers_later(struct ctx *c, const struct person *person)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c,
                   "SELECT model_id FROM model_reader JOIN model ON model.id = model_id"
                   " WHERE person_id = ? AND allowed_at IS NOT NULL AND is_restricted AND model.state = 'ready'",
                   IN(person->id), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!task_add(c, &model_readers_task, json_integer_value(id)))
            return false;
    return true;
}

/* Sign-ins, tokens and Slack look at the state on each use. What lies on the cluster follows through tasks. */
bool stay_apply_state(struct ctx *c, int64_t person_id)
{
    struct person person;

    return people_get(c, person_id, &person)
        && (!person.home
            || (keys_republish(c, person_id) && task_add(c, &end_sessions_task, person_id)
                && task_add(c, &block_person_task, person_id) && set_readers_later(c, &person)));
}

static bool enter_state(struct ctx *c, const struct person *person, const char *state)
{
    return people_set_state(c, person->id, state) && stay_apply_state(c, person->id);
}

static bool shut_out(struct ctx *c, const struct person *person, const char *state, const char *cause,
                     const char *reason, const char *cancels)
{
    return db_run(
               c,
               "INSERT INTO suspension (person_id, actor_id, cause, reason, cancels, created_at) VALUES (?, nullif(:me, 0), ?, ?, ?, :now) ON CONFLICT DO UPDATE SET actor_id = excluded.actor_id, cause = excluded.cause, reason = excluded.reason, cancels = coalesce(excluded.cancels, cancels), created_at = :now",
               IN(person->id, cause, reason, cancels))
        && links_void(c, person->id) && enter_state(c, person, state) && invitations_end_stale(c, person->id)
        && audit(c, text_format(c, "person.%s", state), person->username, reason);
}

/* They cannot open the portal, so the mail says whom to write to. */
static bool tell_shut_out(struct ctx *c, const struct person *person, const char *state, const char *reason,
                          const char *jobs)
{
    json_t *admins;

    return db_column(c, "SELECT email FROM person WHERE is_admin AND state = 'active' ORDER BY id LIMIT 3", IN(),
                     &admins)
        && people_mail(c, person->id, text_format(c, "Your account is %s", state),
                       text_format(c,
                                   "Your account %s is %s.\n\n%s%sYou cannot sign in, log in or start jobs. %s "
                                   "No file has been deleted.\n\nTo ask about it, write to %s",
                                   person->username, state, reason, *reason ? "\n\n" : "", jobs,
                                   j_join(c, admins, " or ")));
}

bool stay_suspend(struct ctx *c, const struct person *person, const char *cause, const char *reason,
                  bool cancels_running_jobs)
{
    return check_may_shut_out(c, person, "suspended")
        && shut_out(c, person, "suspended", cause, reason, cancels_running_jobs ? "running" : NULL)
        && tell_shut_out(c, person, "suspended", reason,
                         cancels_running_jobs ? "Your running jobs are cancelled, and the others wait."
                                              : "Your running jobs go on, and the others wait.");
}

bool stay_resume(struct ctx *c, const struct person *person, const char *reason)
{
    bool has_ended, is_unfinished;

    return check_state(c, person, "suspended closed", "resumed")
        && db_one(c, "SELECT count(*) FROM term WHERE person_id = ? AND ends_at <= :now", IN(person->id),
                  OUT(&has_ended))
        && (!has_ended
            || fail(c, E_CONFLICT, "The end date of %s has passed. Move it, or take it away.", person->username))
        && db_run(c, "DELETE FROM suspension WHERE person_id = ?", IN(person->id))
        && db_run(c, "UPDATE member_change SET led_until_closed = 0 WHERE person_id = ?", IN(person->id))
        && db_one(c, "SELECT count(*) FROM request WHERE person_id = ? AND " ACCESS_IS_UNDER_WAY, IN(person->id),
                  OUT(&is_unfinished))
        && enter_state(c, person, is_unfinished ? "provisioning" : "active")
        && audit(c, "person.resumed", person->username, reason)
        && people_mail(c, person->id, "Your account is open again",
                       text_format(c, "Your account %s is open again.\n\n%s%s%s", person->username, reason,
                                   *reason ? "\n\n" : "", site_link(c, "/sign-in")));
}

static bool leave_groups(struct ctx *c, const struct person *person)
{
    json_t *memberships, *each;
    size_t i;

    if (!db_rows(c, "SELECT team_id, role = 'lead' AS is_lead FROM member WHERE person_id = ?", IN(person->id),
                 &memberships))
        return false;
    json_array_foreach (memberships, i, each)
        if (!members_drop(c, j_int(each, "team_id"), person->id)
            || !db_run(c, "UPDATE member_change SET led_until_closed = ? WHERE team_id = ? AND person_id = ?",
                       IN(j_bool(each, "is_lead"), j_int(each, "team_id"), person->id)))
            return false;
    return true;
}

static bool withdraw_requests(struct ctx *c, const struct person *person)
{
    struct request_row request;
    json_t *ids, *id;
    size_t i;

    if (!db_column(c, "SELECT id FROM request WHERE person_id = ? AND state = 'pending'", IN(person->id), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!requests_get(c, json_integer_value(id), &request) || !requests_withdraw(c, &request, ""))
            return false;
    return true;
}

bool stay_close(struct ctx *c, const struct person *person, const char *reason)
{
    return check_may_shut_out(c, person, "closed") && shut_out(c, person, "closed", "admin", reason, "all")
        && leave_groups(c, person) && withdraw_requests(c, person) && sessions_end_all(c, person->id)
        && db_run(c, "DELETE FROM token WHERE person_id = ?", IN(person->id))
        && db_run(c, "UPDATE person SET is_admin = 0 WHERE id = ?", IN(person->id))
        && tell_shut_out(c, person, "closed", reason, "Your jobs are cancelled.");
}

bool stay_set_admin(struct ctx *c, const struct person *person, bool is_admin)
{
    const char *news = text_format(c, "%s is %s an admin", person->username, is_admin ? "now" : "no longer");
    const char *text =
        text_format(c, "%s, as %s has decided.\n\n%s", news, c->actor.name, site_link(c, "/users?show=admins"));

    if (!(is_admin ? check_state(c, person, "active", "made an admin") : check_an_admin_remains(c, person)))
        return false;
    if (!db_one(c, "UPDATE person SET is_admin = :flag WHERE id = ? AND is_admin <> :flag RETURNING 1",
                IN(is_admin, person->id), OUT()))
        return recover_from(c, E_NOT_FOUND);
    return invitations_end_stale(c, person->id)
        && audit(c, is_admin ? "person.made_admin" : "person.unmade_admin", person->username, NULL)
        && people_mail_admins(c, news, text) && (is_admin || people_mail(c, person->id, news, text));
}
