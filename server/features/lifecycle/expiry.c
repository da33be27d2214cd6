#include "server/features/lifecycle/expiry.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/lifecycle/lifecycle.h"
#include "server/features/lifecycle/states.h"

char *expiry_day(struct ctx *c, int64_t time)
{
    return clock_format(c, time, "%-d %b %Y");
}

/* One of the two ids is 0. */
static bool replace_expiry(struct ctx *c, int64_t person_id, int64_t team_id, int64_t ends_at)
{
    return db_run(c, "DELETE FROM term WHERE person_id = :person_id OR team_id = :team_id", IN(person_id, team_id))
        && (!ends_at
            || db_run(c,
                      "INSERT INTO term (person_id, team_id, ends_at, reminded_days) VALUES (nullif(:person_id, 0),"
                      " nullif(:team_id, 0), :ends_at, (:ends_at - :now) / 86400 + 1)",
                      IN(person_id, team_id, ends_at)));
}

bool expiry_forget(struct ctx *c, int64_t person_id)
{
    return replace_expiry(c, person_id, 0, 0);
}

bool expiry_set_for_account(struct ctx *c, int64_t person_id, int64_t ends_at)
{
    struct person person;
    bool had_ended;

    return people_get(c, person_id, &person)
        && (text_has_word("provisioning active suspended closed", person.state)
            || fail(c, E_CONFLICT, "%s has no account.", person.username))
        && replace_expiry(c, person_id, 0, ends_at)
        && audit(c, "person.end_set", person.username, ends_at ? clock_rfc3339(c, ends_at) : "none")
        && db_one(c, "SELECT count(*) FROM suspension WHERE person_id = ? AND cause = 'end_date'", IN(person_id),
                  OUT(&had_ended))
        && (!had_ended || account_resume(c, &person, ""));
}

bool expiry_set_for_group(struct ctx *c, int64_t team_id, int64_t ends_at)
{
    const char *name;
    bool had_ended;

    return db_one(c, "SELECT name, team.id IN ended_team FROM team WHERE id = ?", IN(team_id), OUT(&name, &had_ended))
        && replace_expiry(c, 0, team_id, ends_at)
        && audit(c, "group.end_set", name, ends_at ? clock_rfc3339(c, ends_at) : "none")
        && (!had_ended || task_add(c, &block_group_task, team_id));
}

static bool remind(struct ctx *c, const json_t *expiry)
{
    int64_t days = j_int(expiry, "due_days");
    const char *when = days == 1 ? "within a day" : text_format(c, "within %" PRId64 " days", days);
    const char *day = expiry_day(c, j_int(expiry, "end")), *name = j_text(expiry, "name");

    if (!db_run(c, "UPDATE term SET reminded_days = :days WHERE id = :id", IN(days, j_int(expiry, "id"))))
        return false;
    if (j_int(expiry, "team_id"))
        return message_leads(c, j_int(expiry, "team_id"), text_format(c, "The group %s ends %s", name, when),
                             text_format(c,
                                         "The group %s ends on %s. No job of it will start after that. "
                                         "No file will be deleted.\n\nAsk to renew it:\n%s",
                                         name, day, site_link(c, "/renew?group=%s", url_encode(c, name))));
    return text_equal(j_text(expiry, "state"), "suspended")
        || message_person(
               c, j_int(expiry, "person_id"), text_format(c, "Your account ends %s", when),
               text_format(c,
                           "Your account %s ends on %s. After that you cannot sign in, log in or start jobs. "
                           "No file will be deleted.\n\nAsk to renew it:\n%s",
                           name, day, site_link(c, "/renew")));
}

static bool end_group(struct ctx *c, int64_t id, const char *name)
{
    const char *news = text_format(c, "The group %s has ended", name);
    const char *text = text_format(c,
                                   "%s. Its running jobs go on, but no other starts. No file has been deleted.\n\n"
                                   "It can be renewed here:\n%s",
                                   news, site_link(c, "/groups/%s", name));

    return audit(c, "group.ended", name, NULL) && task_add(c, &block_group_task, id)
        && message_leads(c, id, news, text);
}

/* Someone whom an admin has suspended stays so for that reason, even after a renewal. */
static bool end_account(struct ctx *c, int64_t id, int64_t ends_at)
{
    struct person person;

    return people_get(c, id, &person)
        && (text_equal(person.state, "suspended")
            || (account_suspend(c, &person, "end_date",
                                text_format(c, "It reached its end date, %s.", expiry_day(c, ends_at)), false)
                && message_admins(c, text_format(c, "The account %s has ended", person.username),
                                  text_format(c, "It is suspended. You can renew it or close it:\n%s",
                                              site_link(c, "/users/%s", person.username)))));
}

static bool end(struct ctx *c, const json_t *expiry)
{
    return db_run(c, "UPDATE term SET is_over = 1 WHERE id = ?", IN(j_int(expiry, "id")))
        && (j_int(expiry, "team_id") ? end_group(c, j_int(expiry, "team_id"), j_text(expiry, "name"))
                                     : end_account(c, j_int(expiry, "person_id"), j_int(expiry, "end")));
}

/* What is not on the cluster yet waits. So does the end of a site's only admin. */
static bool find_due(struct ctx *c, json_t **expiry)
{
    return db_row(c,
                  "SELECT id, person_id, team_id, name, state, ends_at AS 'end', ends_at <= :now AS is_due,"
                  " due_days FROM coming_end WHERE iif(ends_at > :now, due_days < reminded_days, is_admin IS NOT 1"
                  " OR EXISTS (SELECT 1 FROM person other WHERE other.is_admin AND other.state = 'active'"
                  " AND other.id <> person_id)) ORDER BY ends_at LIMIT 1",
                  IN(), expiry);
}

static bool do_due(struct ctx *c)
{
    json_t *expiry;

    return find_due(c, &expiry) && (j_bool(expiry, "is_due") ? end(c, expiry) : remind(c, expiry));
}

/* It looks once without the write lock, and again with it, since a renewal may come between. */
static bool keep_time(struct ctx *c, void *state)
{
    json_t *expiry;

    if (!find_due(c, &expiry) || !tx_begin(c) || !tx_end(c, do_due(c)))
        return recover_from(c, E_NOT_FOUND);
    worker_wake(&expiry_worker);
    return true;
}

struct worker expiry_worker = WORKER(.round = keep_time, .period_ms = 1000);
