#include "server/stay/terms.h"

#include "base/clock.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/groups/groups.h"
#include "server/http/site.h"
#include "server/stay/states.h"
#include "server/stay/stay.h"

/* SQL: the latest reminder that is due. `reminded_days` starts just above the whole term, so that a short one does not
 * begin with a reminder. */
#define DUE_DAYS "(CASE WHEN ends_at <= :now + 86400 THEN 1 WHEN ends_at <= :now + 7 * 86400 THEN 7 ELSE 30 END)"

char *term_day(struct ctx *c, int64_t time)
{
    return clock_format(c, time, "%-d %b %Y");
}

/* One of the two ids is 0. */
static bool replace_term(struct ctx *c, int64_t person_id, int64_t team_id, int64_t ends_at)
{
    return db_run(c, "DELETE FROM term WHERE person_id = ? OR team_id = ?", IN(person_id, team_id))
        && (!ends_at
            || db_run(c,
                      "INSERT INTO term (person_id, team_id, ends_at, reminded_days)"
                      " VALUES (nullif(?, 0), nullif(?, 0), :end, (:end - :now) / 86400 + 1)",
                      IN(person_id, team_id, ends_at)));
}

bool stay_set_account_end(struct ctx *c, int64_t person_id, int64_t ends_at)
{
    struct person person;
    bool had_ended;

    return people_get(c, person_id, &person)
        && (text_has_word("provisioning active suspended closed", person.state)
            || fail(c, E_CONFLICT, "%s has no account.", person.username))
        && replace_term(c, person_id, 0, ends_at)
        && audit(c, "person.end_set", person.username, ends_at ? clock_rfc3339(c, ends_at) : "none")
        && db_one(c, "SELECT count(*) FROM suspension WHERE person_id = ? AND cause = 'end_date'", IN(person_id),
                  OUT(&had_ended))
        && (!had_ended || stay_resume(c, &person, ""));
}

bool stay_set_group_end(struct ctx *c, int64_t team_id, int64_t ends_at)
{
    const char *name;
    bool had_ended;

    return db_one(c, "SELECT name, " TEAM_IS_ENDED " FROM team WHERE id = ?", IN(team_id), OUT(&name, &had_ended))
        && replace_term(c, 0, team_id, ends_at)
        && audit(c, "group.end_set", name, ends_at ? clock_rfc3339(c, ends_at) : "none")
        && (!had_ended || task_add(c, &block_group_task, team_id));
}

static bool remind(struct ctx *c, const json_t *term)
{
    int64_t days = j_int(term, "due_days");
    const char *when = days == 1 ? "within a day" : text_format(c, "within %" PRId64 " days", days);
    const char *day = term_day(c, j_int(term, "end")), *name = j_text(term, "name");

    if (!db_run(c, "UPDATE term SET reminded_days = ? WHERE id = ?", IN(days, j_int(term, "id"))))
        return false;
    if (j_int(term, "team_id"))
        return groups_mail_leads(c, j_int(term, "team_id"), text_format(c, "The group %s ends %s", name, when),
                                 text_format(c,
                                             "The group %s ends on %s. No job of it will start after that. "
                                             "No file will be deleted.\n\nAsk to renew it:\n%s",
                                             name, day, site_link(c, "/renew?group=%s", name)));
    return text_equal(j_text(term, "state"), "suspended")
        || people_mail(c, j_int(term, "person_id"), text_format(c, "Your account ends %s", when),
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
        && groups_mail_leads(c, id, news, text);
}

/* Someone whom an admin has suspended stays so for that reason, even after a renewal. */
static bool end_account(struct ctx *c, int64_t id, int64_t ends_at)
{
    struct person person;

    return people_get(c, id, &person)
        && (text_equal(person.state, "suspended")
            || (stay_suspend(c, &person, "end_date",
                             text_format(c, "It reached its end date, %s.", term_day(c, ends_at)), false)
                && people_mail_admins(c, text_format(c, "The account %s has ended", person.username),
                                      text_format(c, "It is suspended. You can renew it or close it:\n%s",
                                                  site_link(c, "/users/%s", person.username)))));
}

static bool end(struct ctx *c, const json_t *term)
{
    return db_run(c, "UPDATE term SET is_over = 1 WHERE id = ?", IN(j_int(term, "id")))
        && (j_int(term, "team_id") ? end_group(c, j_int(term, "team_id"), j_text(term, "name"))
                                   : end_account(c, j_int(term, "person_id"), j_int(term, "end")));
}

/* SQL: the cluster has the account or the group. An imported group may have no gid. */
#define IS_ON_CLUSTER                                                                                                  \
    "iif(team_id IS NULL, state IN ('active', 'suspended') OR (state = 'provisioning' AND home IS NOT NULL),"          \
    " gid IS NOT NULL OR NOT EXISTS (SELECT 1 FROM task WHERE kind = 'sync_group' AND subject_id = team.id"            \
    " UNION ALL SELECT 1 FROM request WHERE request.team_id = team.id AND " ACCESS_IS_UNDER_WAY "))"

/* What is not on the cluster yet waits. So does the end of a site's only admin. */
static bool find_due(struct ctx *c, json_t **term)
{
    return db_row(c,
                  "SELECT term.id, person_id, team_id, coalesce(username, team.name) AS name, state, ends_at AS 'end',"
                  " ends_at <= :now AS is_due, " DUE_DAYS " AS due_days FROM term"
                  " LEFT JOIN person ON person.id = person_id LEFT JOIN team ON team.id = team_id"
                  " WHERE NOT is_over AND ends_at <= :now + 30 * 86400"
                  " AND " IS_ON_CLUSTER " AND iif(ends_at > :now, " DUE_DAYS
                  " < reminded_days, is_admin IS NOT 1 OR EXISTS (SELECT 1 FROM"
                  " person other WHERE other.is_admin AND other.state = 'active' AND other.id <> person_id))"
                  " ORDER BY ends_at LIMIT 1",
                  IN(), term);
}

static bool do_due(struct ctx *c)
{
    json_t *term;

    return find_due(c, &term) && (j_bool(term, "is_due") ? end(c, term) : remind(c, term));
}

/* It looks once without the write lock, and again with it, since a renewal may come between. */
static bool keep_time(struct ctx *c, void *state)
{
    json_t *term;

    if (!find_due(c, &term) || !tx_begin(c) || !tx_end(c, do_due(c)))
        return recover_from(c, E_NOT_FOUND);
    worker_wake(&terms_timekeeper);
    return true;
}

struct worker terms_timekeeper = WORKER(.round = keep_time, .period_ms = 1000);
