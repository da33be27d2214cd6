/* Keeps suspended people, groups that have ended and members who are leaving from running jobs. */
#include "server/stay/stay.h"

#include "agent/client.h"
#include "base/log.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/groups/members.h"
#include "server/http/site.h"
#include "server/keys/keys.h"
#include "server/stay/watch.h"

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
        && (!is_shut_out(&person)
            || db_run(c, "UPDATE suspension SET blocked_at = coalesce(blocked_at, :now) WHERE person_id = ?", IN(id)))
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

/* The keys go first, or the person could log in again at once. Sessions end even if the directory's copy of the keys
 * cannot be reached. */
static bool end_sessions(struct ctx *c, int64_t id)
{
    struct person person;
    struct error revoking = {0};

    if (!people_get(c, id, &person))
        return false;
    if (is_shut_out(&person) && !revoke_keys_task.run(c, id))
        revoking = recover(c);
    if (!agent_call(c, "user.end_sessions",
                    OBJECT(c, {"user", J(person.username)}, {"is_blocked", J(is_shut_out(&person))}), NULL))
        return false;
    c->error = revoking;
    return !revoking.code;
}

const struct task_kind end_sessions_task = {"end_sessions", "End or allow someone's SSH sessions", LANE_REVOKE,
                                            .run = end_sessions, .never_tires = true};

/* A QOS that sets every limit of a block overrides it. The margin is for slurmctld to hear of the block. */
static bool cancel_escaped_job(struct ctx *c, void *state)
{
    static int64_t last_row; /* each is taken in turn, so one that cannot be cancelled holds up no other */
    const char *username, *label;

    if (!db_one(
            c,
            "SELECT job.id, job.username, iif(part > 0, base_id, label) FROM suspension JOIN person ON person.id = person_id"
            " JOIN mirror.job INDEXED BY job_running ON job.username = person.username AND job.state = 'RUNNING'"
            " WHERE NOT is_lost AND NOT is_resized AND started_at > blocked_at + 2 AND job.id > ? ORDER BY job.id LIMIT 1",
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
