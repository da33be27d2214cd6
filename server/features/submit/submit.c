#include "server/features/submit/submit.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/features/submit/lost.h"
#include "server/features/submit/plan.h"
#include "slurm/directives.h"
#include "slurm/submit.h"

#include <math.h>
#include <unistd.h>

#define MAY_EXIST                                                                                                      \
    "The job may or may not exist, so it was not sent again. The portal goes on looking for it, and it will be in "    \
    "the list of jobs if it arrived."

/* A requeued job gets a new submit time, and Slurm takes far longer than this to use an id again. */
#define SAME_JOB_SECONDS (30 * DAY)

enum { TWIN_WAIT_MS = 20000, TWIN_POLL_MICROSECONDS = 20000 };

/* The same form has arrived twice. The second waits for the first, and gives its job. E_NOT_FOUND: it has not. */
static bool await_twin(struct ctx *c, const char *key, struct submission *submission)
{
    int64_t deadline_ms = clock_monotonic_ms() + TWIN_WAIT_MS;
    const char *state;

    do {
        if (!db_one(c, "SELECT state, job_id FROM submission WHERE person_id = :me AND once_key = ?", IN(key),
                    OUT(&state, &submission->job_id)))
            return false;
    } while (text_equal(state, "sending") && clock_monotonic_ms() < deadline_ms && usleep(TWIN_POLL_MICROSECONDS) == 0);
    submission->is_repeat = true;
    if (!text_equal(state, "sent"))
        return fail(c, E_UNCERTAIN, "This was sent before, and Slurm's answer never came. " MAY_EXIST);
    return db_column(c, "SELECT value FROM submission, json_each(warnings) WHERE person_id = :me AND once_key = ?",
                     IN(key), &submission->warnings);
}

static bool record_refusal(struct ctx *c, int64_t id)
{
    struct error error = recover(c);

    return db_run(c, "DELETE FROM submission WHERE id = ?", IN(id))
        && (fail(c, error.code, "%s", error.message)
            || (error.code == E_INVALID && (plan_advise(c) || blame_field(c, "script"))));
}

static bool look_for_job(struct ctx *c, int64_t id, int64_t *job_id)
{
    struct error error = recover(c);

    return tx_begin(c)
        && tx_end(c, db_run(c, "UPDATE submission SET state = 'unknown' WHERE id = ?", IN(id))
                         && audit(c, "job.unanswered", c->actor.name, error.message))
        && lost_await(c, id, job_id) && (*job_id || fail(c, E_UNCERTAIN, "%s " MAY_EXIST, error.message));
}

/* A submit filter that refuses without a word gives the same error as a controller that does not answer. */
static bool is_refused_by_filter(struct ctx *c, struct plan *plan)
{
    struct error error = recover(c);

    if (text_starts(error.message, "Slurm's controller does not answer, or") && !plan_test(c, plan)
        && text_starts(c->error.message, "The site's rules"))
        return true;
    c->error = error;
    return false;
}

static bool send_job(struct ctx *c, int64_t id, struct plan *plan, int64_t *job_id)
{
    if (!slurm_submit(c, &plan->slurm, plan->request, plan->job.warnings, job_id))
        return c->error.code == E_UNCERTAIN && !is_refused_by_filter(c, plan) ? look_for_job(c, id, job_id)
                                                                              : record_refusal(c, id);
    return (tx_begin(c)
            && tx_end(
                c,
                db_run(c, "UPDATE submission SET state = 'sent', job_id = :job_id, warnings = :warnings WHERE id = :id",
                       IN(*job_id, j_dump(c, plan->job.warnings), id))
                    && audit(c, "job.submitted", text_format(c, "job %" PRId64, *job_id),
                             j_text(sbatch_request_job(plan->request), "name"))))
        || reword(c, "Slurm has the job as %" PRId64 ", but the portal could not record it. %s", *job_id,
                  c->error.message);
}

/* A plan has the least that a job can run with. */
static bool may_get_more(const struct plan *plan)
{
    const json_t *options = plan->job.options;
    const struct sbatch_needs *needs = &plan->needs;
    bool may_spread = needs->most_nodes ? needs->most_nodes > needs->nodes : j_int(options, "ntasks") > 1;

    return j_get(options, "exclusive") || j_get(options, "gpus-per-socket")
        || (needs->gpus && may_spread && !j_get(options, "gpus"))
        || (needs->gpus && !j_get(options, "time") && strchr(or_empty(j_text(options, "partition")), ','));
}

/* Counts the job against the cap of the actor's token, if that has one. */
static bool charge_token(struct ctx *c, int64_t id, const struct plan *plan)
{
    int64_t token_id = c->actor.capped_token_id, cap, spent;

    if (!token_id)
        return true;
    json_t *described = plan_describe(c, plan);
    int64_t most = llround(fmin(json_number_value(j_get(described, "gpu_hours")), 1e12) * HOUR);
    if (j_int(described, "gpus") && !most)
        return fail(c, E_FORBIDDEN, "This token has a cap on GPU-hours, so a job with GPUs needs a --time.");
    for (const struct plan *part = plan; part; part = part->next)
        if (may_get_more(part))
            return fail(
                c, E_FORBIDDEN,
                "This token has a cap on GPU-hours, and Slurm could give this job more than it counts. Give one number "
                "in --nodes and one partition, and leave out --exclusive and --gpus-per-socket.");
    if (!db_one(
            c,
            "SELECT gpu_hours_cap * 3600, (SELECT seconds FROM token_spending WHERE token_id = :token_id) FROM token"
            " WHERE id = :token_id",
            IN(token_id), OUT(&cap, &spent)))
        return false;
    if (most && spent + most > cap)
        return fail(c, E_FORBIDDEN,
                    "This job could use %.2f GPU-hours, and this token has %.2f left of its cap of %" PRId64 ".",
                    (double)most / HOUR, fmax((double)(cap - spent) / HOUR, 0), cap / HOUR);
    return db_run(c, "UPDATE submission SET token_id = :token_id, most_gpu_seconds = :most WHERE id = :id",
                  IN(token_id, most, id));
}

static bool add_submission(struct ctx *c, const char *key, const char *mark, const struct plan *plan, int64_t *id)
{
    return db_one(c,
                  "INSERT INTO submission (person_id, once_key, state, warnings, created_at, mark, job_name)"
                  " VALUES (:me, :key, 'sending', :warnings, :now, :mark, :job_name) RETURNING id",
                  IN(key, j_dump(c, plan->job.warnings), mark,
                     NAMED(job_name, j_text(sbatch_request_job(plan->request), "name"))),
                  OUT(id))
        && charge_token(c, *id, plan);
}

static bool send_once(struct ctx *c, const char *key, struct plan *plan, struct submission *submission)
{
    const char *mark = text_format(c, "gatehouse:%.16s", secret_new(c));
    bool is_marked = plan->marks_job && sbatch_mark(plan->request, plan->slurm.version, mark);
    int64_t id = 0;

    submission->warnings = plan->job.warnings;
    while (!tx_begin(c) || !tx_end(c, add_submission(c, key, is_marked ? mark : NULL, plan, &id))) {
        if (!recover_from(c, E_CONFLICT))
            return false;
        if (await_twin(c, key, submission))
            return true;
        if (!recover_from(c, E_NOT_FOUND)) /* else the twin was refused, and this one goes to learn why */
            return false;
    }
    return send_job(c, id, plan, &submission->job_id);
}

/* A file that was uploaded comes back in a text box, where a browser rewrites every CR and LF. */
static const char *once_key(struct ctx *c, const struct submission *submission, const struct plan *plan)
{
    const char *once = text_is_empty(submission->once) ? secret_new(c) : submission->once;
    const char *script =
        submission->stand_in ? submission->stand_in : directives_mend(c, text_unix_lines(c, submission->script));

    return secret_hash(c, text_format(c, "%s\n%s\n%s\n%s%s", once, plan->group, plan->shell.folder, script,
                                      submission->arguments ? j_dump(c, submission->arguments) : ""));
}

bool jobs_submit(struct ctx *c, struct submission *submission)
{
    struct plan plan;

    if (!plan_read(c, submission, &plan))
        return false;

    /* What was sent before is answered for even while the cluster is out of reach. */
    const char *key = once_key(c, submission, &plan);
    if (!await_twin(c, key, submission)
        && !(recover_from(c, E_NOT_FOUND) && plan_finish(c, &plan) && send_once(c, key, &plan, submission)))
        return false;
    mirror_reread_job(submission->job_id);
    return true;
}

bool jobs_warnings(struct ctx *c, const char *label, json_t **warnings)
{
    /* An array's are those of each of its tasks: the cast reads 500_17 as 500. */
    return db_column(c,
                     "SELECT DISTINCT value FROM submission, json_each(warnings) WHERE person_id = :me"
                     " AND job_id = CAST(:label AS INTEGER) AND created_at > (SELECT max(submitted_at)"
                     " FROM mirror.job WHERE base_id = submission.job_id) - :same_job_seconds",
                     IN(label, NAMED(same_job_seconds, SAME_JOB_SECONDS)), warnings);
}
