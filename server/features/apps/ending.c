#include "server/features/apps/apps.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/mirror/mirror.h"
#include "server/features/apps/launch.h"
#include "server/features/apps/terminal.h"
#include "server/features/apps/watcher.h"

#define SETTLING_SECONDS MINUTE

static bool cancel_job(struct ctx *c, int64_t id)
{
    bool is_seen, is_over, may_yet_show;
    const char *job_id;

    if (!watcher_find_unanswered(c, id)
        || !db_one(c,
                   "SELECT CAST(job_id AS TEXT), has_job, is_over, created_at > :now - :unseen_job_seconds"
                   " FROM app_status WHERE id = :id",
                   IN(NAMED(unseen_job_seconds, UNSEEN_JOB_SECONDS), id),
                   OUT(&job_id, &is_seen, &is_over, &may_yet_show)))
        return recover_from(c, E_NOT_FOUND);
    if (!is_seen)
        return !may_yet_show || fail(c, E_UNAVAILABLE, "The app's job has not been seen in Slurm's queue yet.");
    if (!is_over && !agent_call(c, "slurm.cancel", OBJECT(c, {"job", J(job_id)}), NULL))
        return recover_from(c, E_NOT_FOUND) || recover_from(c, E_CONFLICT);
    mirror_wake();
    return true;
}

const struct task_kind stop_app_task = {"stop_app", "Stop an app's job", &cluster_lane, cancel_job};

/* Ray starts workers for as long as it runs, and the last may not be in the mirror yet. So this looks twice. */
static bool cancel_workers(struct ctx *c, int64_t id)
{
    json_t *jobs, *job;
    bool is_settled;
    size_t i;

    if (!db_column(
            c,
            "SELECT CAST(job.job_id AS TEXT) FROM app JOIN person ON person.id = person_id JOIN mirror.job INDEXED BY job_live"
            " ON NOT is_over AND job.username = person.username AND job.name = app.label || :worker_suffix WHERE app.id = :id",
            IN(NAMED(worker_suffix, WORKER_SUFFIX), id), &jobs))
        return false;
    json_array_foreach (jobs, i, job)
        if (!agent_call(c, "slurm.cancel", OBJECT(c, {"job", J(job)}), NULL) && !recover_from(c, E_NOT_FOUND)
            && !recover_from(c, E_CONFLICT))
            return false;
    mirror_wake();
    return db_one(c, "SELECT ended_at < :now - :settling_seconds FROM app WHERE id = :id",
                  IN(NAMED(settling_seconds, SETTLING_SECONDS), id), OUT(&is_settled))
        && (is_settled || task_add_at(c, &stop_workers_task, id, clock_now() + SETTLING_SECONDS + 1));
}

const struct task_kind stop_workers_task = {"stop_workers", "Stop an app's workers", &cluster_lane, cancel_workers};

static bool end_row(struct ctx *c, int64_t id, const char *cause)
{
    bool is_terminal, is_guest, has_workers;

    if (!db_one(
            c,
            "UPDATE app SET ended_at = :now, end_cause = :cause, problem = NULL, secret = '', port = NULL"
            " WHERE id = :id AND ended_at IS NULL RETURNING is_terminal, typeof(host_job_id) = 'integer', has_workers",
            IN(cause, id), OUT(&is_terminal, &is_guest, &has_workers)))
        return recover_from(c, E_NOT_FOUND);
    return db_run(c, "DELETE FROM app_pass WHERE app_id = :id AND (SELECT service_id IS NULL FROM app WHERE id = :id)",
                  IN(id))
        && (!has_workers || task_add(c, &stop_workers_task, id))
        && (!is_terminal || task_add(c, &end_terminal_task, id))
        && (!cause
            || ((is_guest || task_add(c, &stop_app_task, id))
                && audit(c, "app.stopped", text_format(c, "app %" PRId64, id), cause)));
}

bool apps_end(struct ctx *c, int64_t id, const char *cause)
{
    return tx_begin(c) && tx_end(c, end_row(c, id, cause));
}
