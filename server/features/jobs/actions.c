/* What people do to jobs. */
#include "server/features/jobs/actions.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/mirror.h"
#include "server/features/jobs/jobs.h"
#include "server/features/jobs/sharing.h"
#include "slurm/control.h"

enum { MAX_SELECTED = 100 };

static bool check_is_whole(struct ctx *c, const struct job *job)
{
    return !job->is_part
        || fail(c, E_CONFLICT, "This is one part of job %" PRId64 ". Do that to the whole job.", job->base_id);
}

static bool as_owner(struct ctx *c, const struct job *job, const char *deed, struct slurm *slurm)
{
    return (job->details->is_mine || fail(c, E_FORBIDDEN, "Only %s can %s.", job->user, deed)) && check_is_whole(c, job)
        && mirror_require_cluster(c) && agent_slurm_as(c, job->user, slurm);
}

static bool record(struct ctx *c, const char *action, const struct job *job)
{
    return audit(c, action, text_format(c, "job %s", job->label), text_format(c, "of %s", job->user));
}

static bool check_may_cancel(struct ctx *c, const struct job *job)
{
    return job->details->may_cancel
        || fail(c, E_FORBIDDEN, "Only a job's owner, their group's lead or an admin can cancel it.");
}

/* To Slurm it was the Operator, so only the portal can say who it was. */
static bool tell_owner(struct ctx *c, const struct job *job, const char *deed)
{
    const char *news = text_format(c, "%s has %s your job %s", c->actor.name, deed, job->label);
    int64_t owner_id;

    return db_one(c, "SELECT max(id) FROM person WHERE username = ? AND state = 'active' AND uid IS NOT NULL",
                  IN(job->user), OUT(&owner_id))
        && (!owner_id
            || message_person(c, owner_id, news,
                              text_format(c, "%s, %s.\n\n%s", news, job->name, site_link(c, "/jobs/%s", job->label))));
}

static bool note_canceller(struct ctx *c, const struct job *job)
{
    return db_run(c, "REPLACE INTO job_cancel VALUES (:label, :user, :name, :now)",
                  IN(job->label, job->user, c->actor.name))
        && tell_owner(c, job, "cancelled");
}

static bool send_cancel(struct ctx *c, const struct job *job)
{
    struct slurm slurm;

    return (!job->is_over || fail(c, E_CONFLICT, "This job has already ended.")) && check_is_whole(c, job)
        && mirror_require_cluster(c)
        && (job->details->is_mine ? agent_slurm_as(c, job->user, &slurm) && slurm_cancel(c, &slurm, job->label)
                                  : agent_call(c, "slurm.cancel", OBJECT(c, {"job", J(job->label)}), NULL))
        && tx_begin(c)
        && tx_end(c, record(c, "job.cancelled", job) && (job->details->is_mine || note_canceller(c, job)));
}

bool jobs_cancel(struct ctx *c, const struct job *job)
{
    if (!check_may_cancel(c, job) || !send_cancel(c, job))
        return false;
    mirror_reread_job(job->base_id);
    return true;
}

bool jobs_cancel_several(struct ctx *c, const json_t *labels, int64_t *count)
{
    size_t size = json_array_size(labels);

    if (size < 1 || size > MAX_SELECTED)
        return fail_field(c, "ids", "Choose from 1 to %d jobs to cancel.", MAX_SELECTED);

    struct job *jobs = NEW(c, struct job, size);
    for (size_t i = 0; i < size; i++)
        if (!job_find(c, json_string_value(json_array_get(labels, i)), &jobs[i]) || !check_may_cancel(c, &jobs[i]))
            return false;
    *count = 0;
    for (size_t i = 0; i < size; i++) {
        if (send_cancel(c, &jobs[i]))
            ++*count;
        else if (!recover_from(c, E_CONFLICT) && !recover_from(c, E_NOT_FOUND))
            return reword(c, "Cancelled %" PRId64 ", then stopped at job %s. %s", *count, jobs[i].label,
                          c->error.message);
    }
    mirror_catch_up();
    return true;
}

bool jobs_cancel_all_mine(struct ctx *c, int64_t *count)
{
    struct slurm slurm;
    json_t *labels;

    if (!mirror_require_cluster(c)
        || !db_column(
            c,
            "SELECT DISTINCT CAST(base_id AS TEXT) FROM mirror.job INDEXED BY job_live WHERE NOT is_over"
            " AND username IN my_cluster_name ORDER BY state = 'RUNNING'", /* so that none starts in another's place */
            IN(), &labels))
        return false;
    *count = (int64_t)json_array_size(labels);
    if (!*count)
        return true;
    if (!agent_slurm_as(c, c->actor.name, &slurm) || !slurm_cancel_each(c, &slurm, labels))
        return false;
    mirror_catch_up();
    return audit(c, "job.cancelled_all", c->actor.name, text_format(c, "%" PRId64 " jobs", *count));
}

static bool check_is_pending(struct ctx *c, const struct job *job)
{
    EACH (tasks, job->details->tasks)
        if (text_equal(tasks->state, "PENDING"))
            return true;
    return text_equal(job->state, "PENDING") || fail(c, E_CONFLICT, "Only a pending job can be held or released.");
}

static bool hold_as_owner(struct ctx *c, const struct job *job, bool is_held)
{
    struct slurm slurm;

    return as_owner(c, job, "hold or release this job", &slurm) && check_is_pending(c, job)
        && (!text_equal(job->reason, "JobHeldAdmin")
            || fail(c, E_FORBIDDEN, "An admin holds this job, and only an admin can release it."))
        && slurm_hold(c, &slurm, job->label, is_held);
}

/* An Operator's hold is one that the owner cannot release. */
static bool hold_as_admin(struct ctx *c, const struct job *job, bool is_held)
{
    return check_is_whole(c, job) && check_is_pending(c, job) && mirror_require_cluster(c)
        && agent_call(c, "slurm.hold", OBJECT(c, {"job", J(job->label)}, {"is_held", J(is_held)}), NULL);
}

bool jobs_hold(struct ctx *c, const struct job *job, bool is_held)
{
    bool is_mine = job->details->is_mine;
    bool is_by_admin = c->actor.is_admin && (!is_mine || text_equal(job->reason, "JobHeldAdmin"));

    if (!(is_by_admin ? hold_as_admin : hold_as_owner)(c, job, is_held))
        return false;
    mirror_reread_job(job->base_id);
    return tx_begin(c)
        && tx_end(c, record(c, is_held ? "job.held" : "job.released", job)
                         && (is_mine || tell_owner(c, job, is_held ? "held" : "released")));
}

bool jobs_requeue(struct ctx *c, const struct job *job)
{
    struct slurm slurm;

    if (!as_owner(c, job, "requeue this job", &slurm))
        return false;
    if (text_equal(job->state, "PENDING"))
        return fail(c, E_CONFLICT, "This job is in the queue already.");
    if (c->actor.capped_token_id)
        return fail(c, E_FORBIDDEN, "This token has a cap on GPU-hours, so it cannot requeue a job. Submit it again.");
    if (!slurm_requeue(c, &slurm, job->label))
        return false;
    mirror_reread_job(job->base_id);
    return record(c, "job.requeued", job);
}

bool jobs_script(struct ctx *c, const struct job *job, const char **script)
{
    struct job_sharing sharing;
    struct slurm slurm;
    const char *label;

    /* Accounting would send an array's script once for each task. */
    return job_sharing(c, job, &sharing)
        && (sharing.may_read_script || fail(c, E_FORBIDDEN, "Only %s can read this job's script.", job->user))
        && check_is_whole(c, job) && mirror_require_cluster(c) && agent_slurm_as(c, job->user, &slurm)
        && db_one(c,
                  "SELECT coalesce((SELECT label FROM mirror.job WHERE array_row = :array_row AND tasks = ''"
                  " LIMIT 1), :label)",
                  IN(NAMED(array_row, job->is_whole_array ? job->array_row : 0), job->label), OUT(&label))
        && slurm_script(c, &slurm, label, script);
}

bool job_check_takes_steps(struct ctx *c, const struct job *job)
{
    if (!job->details->is_mine)
        return fail(c, E_FORBIDDEN, "Only %s can run anything in this job.", job->user);
    if (job->is_whole_array)
        return fail(c, E_CONFLICT, "This is an array. Choose one of its running tasks.");
    return text_equal(job->state, "RUNNING") || fail(c, E_CONFLICT, "This job is not running.");
}
