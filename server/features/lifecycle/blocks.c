/* Keeps suspended people, groups that have ended and members who are leaving from running jobs. */
#include "server/features/lifecycle/watch.h"

#include "agent/client.h"
#include "base/log.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/lifecycle/lifecycle.h"

bool blocks_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    struct person person;

    if (change != STATE_CHANGED)
        return true;
    return people_get(c, person_id, &person) && (!person.home || task_add(c, &block_person_task, person_id));
}

/* A new association of someone who is suspended is blocked like their others, and one that they are leaving is blocked
 * until its jobs have gone. If they join again meanwhile, that block is lifted. */
bool blocks_follow_member(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change)
{
    struct person person;
    bool was_changed;

    if (change != ASSOCIATION_MADE && change != ASSOCIATION_BUSY)
        return true;
    if (!people_get(c, person_id, &person)
        || !db_one(c, "SELECT count(*) FROM member_change WHERE team_id = :team_id AND person_id = :person_id",
                   IN(team_id, person_id), OUT(&was_changed)))
        return false;
    return !(was_changed || people_is_shut_out(&person)) || task_add(c, &block_person_task, person_id);
}

bool blocks_follow_restore(struct ctx *c)
{
    json_t *ids;

    return db_column(c, "SELECT id FROM ended_team", IN(), &ids) && task_add_each(c, &block_group_task, ids);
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
        && db_run(c, "UPDATE suspension SET cancels = NULL WHERE person_id = :id AND cancels = :which",
                  IN(person->id, which));
}

/* The block comes before the cancelling, so that no pending job takes a cancelled one's place. */
static bool block_person(struct ctx *c, int64_t id)
{
    struct person person;
    json_t *leaving;

    return people_get(c, id, &person)
        && db_column(c,
                     "SELECT name FROM syncing_member JOIN team ON team.id = team_id WHERE person_id = :person"
                     " AND team_id NOT IN (SELECT team_id FROM member WHERE person_id = :person)",
                     IN(NAMED(person, id)), &leaving)
        && agent_call(c, "user.block",
                      OBJECT(c, {"user", J(person.username)}, {"is_blocked", J(people_is_shut_out(&person))},
                             {"groups", J(leaving)}),
                      NULL)
        && (!people_is_shut_out(&person)
            || db_run(c, "UPDATE suspension SET blocked_at = coalesce(blocked_at, :now) WHERE person_id = ?", IN(id)))
        && cancel_jobs(c, &person);
}

static bool block_group(struct ctx *c, int64_t id)
{
    json_t *arguments;

    if (!db_row(c, "SELECT name AS 'group', team.id IN ended_team AS is_blocked FROM team WHERE id = ?", IN(id),
                &arguments))
        return recover_from(c, E_NOT_FOUND);
    return agent_call(c, "group.block", arguments, NULL);
}

#define BLOCK_ALERT "A block in Slurm could not be set or lifted"

const struct task_lane block_lane = {"block"};
const struct task_kind block_person_task = {
    "block_person",       "Block or allow someone's jobs", &block_lane, .run = block_person,
    .alert = BLOCK_ALERT, .retry_forever = true,
};
const struct task_kind block_group_task = {
    "block_group",        "Block or allow a group's jobs", &block_lane, .run = block_group,
    .alert = BLOCK_ALERT, .retry_forever = true,
};

/* A QOS that sets every limit of a block overrides it. The margin is for slurmctld to hear of the block. */
static bool cancel_escaped_job(struct ctx *c, void *state)
{
    static int64_t last_row; /* each is taken in turn, so one that cannot be cancelled holds up no other */
    const char *username, *label;

    if (!db_one(c,
                "SELECT job.id, job.username, iif(part > 0, base_id, label) FROM suspension"
                " JOIN person ON person.id = person_id"
                " JOIN mirror.job INDEXED BY job_running ON job.username = person.username"
                " AND job.state = 'RUNNING' WHERE NOT is_lost AND NOT is_resized AND started_at > blocked_at + 2"
                " AND job.id > ? ORDER BY job.id LIMIT 1",
                IN(last_row), OUT(&last_row, &username, &label))) {
        last_row = 0;
        return recover_from(c, E_NOT_FOUND);
    }
    if (agent_call(c, "user.cancel_jobs", OBJECT(c, {"user", J(username)}, {"job", J(label)}), NULL))
        return audit(c, "job.cancelled", CONCAT(c, "job ", label),
                     text_format(c, "%s is suspended, and its QOS overrode the block", username));
    log_warning("The job %s of %s, who is suspended, cannot be cancelled: %s", label, username, recover(c).message);
    return true;
}

struct worker block_watcher = WORKER(.round = cancel_escaped_job, .period_ms = 2000);
