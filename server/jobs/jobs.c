#include "server/jobs/jobs.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/groups/groups.h"
#include "server/jobs/poller.h"
#include "slurm/control.h"
#include "slurm/hostlist.h"
#include "slurm/job.h"

enum { STALE_SECONDS = 30 };

/* A login without a cluster account owns no job, even if a Unix user has its name. */
#define IS_MINE "job.username IS (SELECT username FROM person WHERE id = :me AND uid IS NOT NULL)"
/* Until the agent has made a group, an account of that name is somebody else's. */
#define IN_TEAMS(teams) "job.account IN (SELECT name FROM team WHERE gid IS NOT NULL AND id IN " teams ")"
/* The one rule for who sees a job. */
#define VISIBLE "(:admin OR " IS_MINE " OR " IN_TEAMS(MY_TEAMS) ")"

#define SELECT_JOBS                                                                                                    \
    "SELECT job.id AS cursor, label AS id, name, username AS user, account AS 'group', partition, state, reason,"      \
    " is_over, exit_code, signal, nodes, node_count, cpus, gpus, memory_bytes, limit_seconds, submitted_at,"           \
    " started_at, ended_at, max(iif(is_over, ended_at, :now) - started_at, 0) AS run_seconds FROM mirror.job"
#define FILTERED " AND :group IN ('', account) AND upper(:state) IN ('', state) AND cursor < ? AND " VISIBLE LIST_ORDER

static void complete(struct ctx *c, json_t *job)
{
    j_set(job, "nodes", hostlist_expand(c, j_text(job, "nodes")));
    j_set(job, "explanation", jobs_explain(c, job));
}

bool jobs_list(struct ctx *c, const struct job_filter *filter, json_t **rows)
{
    json_t *row;
    size_t i;

    /* Two statements, so that one person's jobs come from their index. */
    if (!(*filter->user
              ? db_rows(c, SELECT_JOBS " WHERE username = ?" FILTERED,
                        IN(filter->user, filter->group, filter->state, filter->before), rows)
              : db_rows(c, SELECT_JOBS " WHERE true" FILTERED, IN(filter->group, filter->state, filter->before), rows)))
        return false;
    json_array_foreach (*rows, i, row)
        complete(c, row);
    return true;
}

bool jobs_find(struct ctx *c, const char *label, struct job *job)
{
    int64_t row_id;

    if (!(db_one(c,
                 "SELECT id, label, username, is_over, output_path, error_path, " IS_MINE ", :admin OR " IS_MINE
                 " OR " IN_TEAMS(TEAMS_I_LEAD) " FROM mirror.job WHERE label = ? AND " VISIBLE
                                               " ORDER BY submitted_at DESC LIMIT 1",
                 IN(label),
                 OUT(&row_id, &job->label, &job->user, &job->is_over, &job->output_path, &job->error_path,
                     &job->is_mine, &job->may_cancel))
          || not_found(c, "There is no such job among those that you can see."))
        || !db_row(c, SELECT_JOBS " WHERE cursor = ?", IN(row_id), &job->value))
        return false;
    json_object_del(job->value, "cursor");
    complete(c, job->value);
    return true;
}

bool jobs_contact(struct ctx *c, json_t **contact)
{
    return db_row(
        c,
        "SELECT is_connected, iif(is_connected, NULL, read_at) AS read_at, iif(is_connected, NULL, coalesce(error, 'Slurm is slow to answer.')) AS cause"
        " FROM (SELECT *, error IS NULL AND read_at > :now - ? AS is_connected FROM mirror.contact)",
        IN(STALE_SECONDS), contact);
}

bool jobs_show_contact(struct ctx *c, struct request *r)
{
    json_t *contact;

    if (!jobs_contact(c, &contact))
        return false;
    j_set(r->view, "cluster", contact);
    return true;
}

bool jobs_require_cluster(struct ctx *c)
{
    json_t *contact;

    return jobs_contact(c, &contact)
        && (j_bool(contact, "is_connected")
            || fail(c, E_UNAVAILABLE, "The cluster is not connected, so nothing was done. %s",
                    j_text(contact, "cause")));
}

bool jobs_script(struct ctx *c, const struct job *job, const char **script)
{
    struct slurm slurm;

    return (job->is_mine || fail(c, E_FORBIDDEN, "Only %s can read this job's script.", job->user))
        && jobs_require_cluster(c) && agent_slurm_as(c, job->user, &slurm)
        && slurm_script(c, &slurm, job->label, script);
}

bool jobs_cancel(struct ctx *c, const struct job *job)
{
    struct slurm slurm;

    if (!job->may_cancel)
        return fail(c, E_FORBIDDEN, "Only a job's owner, their group's lead or an admin can cancel it.");
    if (job->is_over)
        return fail(c, E_CONFLICT, "This job has already ended.");
    if (!jobs_require_cluster(c)
        || !(job->is_mine ? agent_slurm_as(c, job->user, &slurm) && slurm_cancel(c, &slurm, job->label)
                          : agent_call(c, "slurm.cancel", OBJECT(c, {"job", J(job->label)}), NULL)))
        return false;
    bool ok = audit(c, "job.cancelled", text_format(c, "job %s", job->label), text_format(c, "of %s", job->user));
    poller_catch_up();
    return ok;
}
