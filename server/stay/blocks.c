/* Keeps suspended people, groups that have ended and members who are leaving from running jobs. */
#include "server/stay/stay.h"

#include "agent/client.h"
#include "db/db.h"
#include "server/groups/members.h"
#include "server/http/site.h"

static bool is_shut_out(const struct person *person)
{
    return text_has_word("suspended closed", person->state);
}

bool stay_block_again(struct ctx *c, int64_t person_id)
{
    struct person person;

    return people_get(c, person_id, &person) && (!is_shut_out(&person) || task_add(c, &block_person_task, person_id));
}

static bool cancel_jobs(struct ctx *c, const struct person *person)
{
    const char *which;

    if (!db_one(c, "SELECT cancels FROM suspension WHERE person_id = ? AND cancels IS NOT NULL", IN(person->id),
                OUT(&which)))
        return recover_from(c, E_NOT_FOUND);
    return agent_call(c, "user.cancel_jobs",
                      OBJECT(c, {"user", J(person->username)}, {"spares_waiting", J(text_equal(which, "running"))}),
                      NULL)
        && db_run(c, "UPDATE suspension SET cancels = NULL WHERE person_id = ? AND cancels = ?", IN(person->id, which));
}

/* The block comes before the cancelling, so that no waiting job takes a cancelled one's place. */
static bool block_person(struct ctx *c, int64_t id)
{
    struct person person;
    json_t *leaving;

    return people_get(c, id, &person)
        && db_column(
               c,
               "SELECT name FROM member_change JOIN team ON team.id = team_id WHERE person_id = :person"
               " AND team_id NOT IN (SELECT team_id FROM member WHERE person_id = :person) AND " CHANGE_IS_SYNCING,
               IN(id), &leaving)
        && agent_call(
               c, "user.block",
               OBJECT(c, {"user", J(person.username)}, {"is_blocked", J(is_shut_out(&person))}, {"groups", J(leaving)}),
               NULL)
        && cancel_jobs(c, &person);
}

static bool block_group(struct ctx *c, int64_t id)
{
    json_t *arguments;

    if (!db_row(c, "SELECT name AS 'group', " TEAM_IS_ENDED " AS is_blocked FROM team WHERE id = ?", IN(id),
                &arguments))
        return recover_from(c, E_NOT_FOUND);
    return agent_call(c, "group.block", arguments, NULL);
}

static bool report_failure(struct ctx *c, int64_t id, const char *cause)
{
    return people_mail_admins(c, "A block in Slurm could not be set or lifted",
                              text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

const struct task_kind block_person_task = {
    "block_person",      "Block or allow someone's jobs", LANE_BLOCK,
    .run = block_person, .failed = report_failure,        .never_tires = true,
};
const struct task_kind block_group_task = {
    "block_group",      "Block or allow a group's jobs", LANE_BLOCK,
    .run = block_group, .failed = report_failure,        .never_tires = true,
};
