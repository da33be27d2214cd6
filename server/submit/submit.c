#include "server/submit/submit.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/jobs/jobs.h"
#include "server/jobs/poller.h"
#include "server/people/people.h"
#include "slurm/sbatch.h"
#include "slurm/submit.h"

#include <unistd.h>

#define MAY_EXIST "The job may or may not exist, so it was not sent again. Look for it in the list of jobs first."

enum { TWIN_WAIT_MS = 20000, TWIN_POLL_MICROSECONDS = 20000 };

static bool choose_group(struct ctx *c, const char *asked, const char *in_script, const char **group)
{
    const char *wanted = *asked ? text_lower(c, asked) : or_empty(in_script);

    if (in_script && !text_equal(wanted, in_script))
        return fail_field(c, "group", "The script says --account=%s, but the group %s was chosen.", in_script, asked);
    return db_one(c,
                  "SELECT name FROM member JOIN team ON team.id = team_id WHERE person_id = :me"
                  " AND gid IS NOT NULL AND ? IN ('', name) ORDER BY member.id",
                  IN(wanted), OUT(group))
        || (recover_from(c, E_NOT_FOUND)
            && fail_field(c, in_script ? "script" : "group", "You are not in %s%s.",
                          *wanted ? "the group " : "any group", wanted));
}

/* The same form has arrived twice. The second waits for the first, and gives its job. */
static bool await_twin(struct ctx *c, const char *key, struct submission *submission)
{
    int64_t deadline_ms = clock_monotonic_ms() + TWIN_WAIT_MS;
    const char *state;

    do {
        if (!db_one(c, "SELECT state, job_id FROM submission WHERE person_id = :me AND once_key = ?", IN(key),
                    OUT(&state, &submission->job_id)))
            return false;
    } while (text_equal(state, "sending") && clock_monotonic_ms() < deadline_ms && usleep(TWIN_POLL_MICROSECONDS) == 0);
    return text_equal(state, "sent")
        || fail(c, E_UNCERTAIN, "This was sent before, and Slurm's answer never came. " MAY_EXIST);
}

static bool record_failure(struct ctx *c, int64_t id, bool may_exist)
{
    struct error error = recover(c);

    if (may_exist)
        return db_run(c, "UPDATE submission SET state = 'unknown' WHERE id = ?", IN(id))
            && audit(c, "job.unanswered", c->actor.name, error.message)
            && fail(c, E_UNCERTAIN, "%s " MAY_EXIST, error.message);
    return db_run(c, "DELETE FROM submission WHERE id = ?", IN(id))
        && (fail(c, error.code, "%s", error.message) || (error.code == E_INVALID && blame_field(c, "script")));
}

static bool send_job(struct ctx *c, int64_t id, const struct sbatch_job *job, int64_t *job_id)
{
    struct slurm slurm;

    if (!jobs_require_cluster(c) || !agent_slurm_as(c, c->actor.name, &slurm))
        return record_failure(c, id, false);
    if (!slurm_submit(c, &slurm, job->description, job_id))
        return record_failure(c, id, c->error.code == E_UNCERTAIN);
    return (tx_begin(c)
            && tx_end(c, db_run(c, "UPDATE submission SET state = 'sent', job_id = ? WHERE id = ?", IN(*job_id, id))
                             && audit(c, "job.submitted", text_format(c, "job %" PRId64, *job_id),
                                      j_text(job->description, "name"))))
        || reword(c, "Slurm has the job as %" PRId64 ", but the portal could not record it. %s", *job_id,
                  c->error.message);
}

static bool send_once(struct ctx *c, const char *key, const struct sbatch_job *job, struct submission *submission)
{
    int64_t id;

    while (!db_one(
        c,
        "INSERT INTO submission (person_id, once_key, state, warnings, created_at) VALUES (:me, ?, 'sending', ?, :now) RETURNING id",
        IN(key, j_dump(c, job->warnings)), OUT(&id))) {
        if (!recover_from(c, E_CONFLICT))
            return false;
        if (await_twin(c, key, submission))
            return true;
        if (!recover_from(c, E_NOT_FOUND)) /* else the twin was refused, and this one goes to learn why */
            return false;
    }
    return send_job(c, id, job, &submission->job_id);
}

bool jobs_submit(struct ctx *c, struct submission *submission)
{
    struct sbatch_job job;
    struct person me;
    const char *group;

    if (!people_me_on_cluster(c, &me)
        || !(sbatch_describe(c, submission->script, me.home, &job) || blame_field(c, "script"))
        || !choose_group(c, submission->group, job.account, &group))
        return false;
    sbatch_set_account(&job, group);
    submission->warnings = job.warnings;

    const char *once = *submission->once ? submission->once : secret_new(c);
    if (!send_once(c, secret_hash(c, text_format(c, "%s\n%s\n%s", once, group, submission->script)), &job, submission))
        return false;
    poller_catch_up();
    return true;
}

bool jobs_warnings(struct ctx *c, const char *label, json_t **warnings)
{
    return db_column(
        c,
        "SELECT DISTINCT value FROM mirror.job JOIN person ON person.id = :me JOIN submission ON person_id = person.id"
        " AND submission.job_id = job.job_id AND " JOB_OF_SUBMISSION ", json_each(warnings) WHERE label = ?",
        IN(label), warnings);
}

bool submissions_recover(struct ctx *c)
{
    return db_run(c, "UPDATE submission SET state = 'unknown' WHERE state = 'sending'", IN());
}
