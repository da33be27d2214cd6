/* More time for a running job: the request of the kind "time". */
#include "agent/bounds.h"
#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/requests/requests.h"
#include "slurm/sbatch.h"

static int64_t free_seconds;

static bool setting_duration_or_none(struct ctx *c, const char *value, void *target)
{
    return text_equal(value, "none") || setting_duration(c, value, target);
}

static const struct setting settings[] = {
    {"jobs", "extend_without_approval", setting_duration_or_none, &free_seconds, "none"},
    {0},
};

static bool check_job(struct ctx *c, const struct job *job)
{
    if (!job->details->is_mine)
        return fail(c, E_FORBIDDEN, "Only %s can ask for more time for this job.", job->user);
    if (c->actor.capped_token_id)
        return fail(c, E_FORBIDDEN, "This token has a cap on GPU-hours, so it cannot ask for more time.");
    if (job->is_whole_array)
        return fail(c, E_CONFLICT, "This is an array. Choose one of its running tasks.");
    if (job->part >= 0)
        return fail(c, E_CONFLICT, "The portal cannot extend a heterogeneous job. Ask the admins about it.");
    return (text_equal(job->state, "RUNNING") || fail(c, E_CONFLICT, "This job is not running."))
        && (job->limit_seconds || fail(c, E_CONFLICT, "This job has no time limit."));
}

/* Of the actor's requests for this run: the latest that is not settled, and how much the others gave. */
static bool find_earlier(struct ctx *c, const char *label, int64_t started, int64_t except_id, int64_t *open_id,
                         int64_t *given_seconds)
{
    return db_one(
        c,
        "SELECT max(id) FILTER (WHERE state IN ('pending', 'approved')),"
        " sum(details ->> 'extra_seconds') FILTER (WHERE state = 'applied') FROM request WHERE person_id = :me"
        " AND kind = 'time' AND details ->> 'job' = :label AND details ->> 'started' = :started AND id <> :except_id",
        IN(label, started, except_id), OUT(open_id, given_seconds));
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *label, *text;
    struct job job;
    int64_t extra;

    if (!input_line(r, "job", REQUIRED, 30, &label) || !job_find(c, label, &job) || !check_job(c, &job)
        || !input_line(r, "extra", REQUIRED, 30, &text))
        return false;
    if (!sbatch_read_time(c, text, &extra))
        return fail_field(c, "extra", "Extra needs %s.", recover(c).message);
    if (extra < 1 || extra > MOST_EXTRA_DAYS * DAY)
        return fail_field(c, "extra", "Ask for a minute to %d days.", MOST_EXTRA_DAYS);
    extra = (extra + MINUTE - 1) / MINUTE * MINUTE;
    /* An admin may just have changed its limit, which is no change of state. */
    mirror_reread_job(job.base_id);
    if (!job_find(c, label, &job) || !check_job(c, &job))
        return false;
    request->summary = text_format(c, "%s more for job %s", clock_duration(c, extra), job.label);
    request->details =
        OBJECT(c, {"job", J(job.label)}, {"started", J(job.details->started_at)}, {"nodes", J(job.details->hostlist)},
               {"extra_seconds", J(extra)}, {"limit_seconds", J(job.limit_seconds + extra)});
    return true;
}

/* NULL if the run has ended. */
static bool read_effect(struct ctx *c, const struct request_row *request, json_t **effect)
{
    const json_t *details = request->details;

    *effect = NULL;
    return db_row(c, "SELECT * FROM extension_effect",
                  IN(j_text(details, "job"), j_int(details, "started"), j_int(details, "limit_seconds")), effect)
        || recover_from(c, E_NOT_FOUND);
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    int64_t open_id, given;
    json_t *effect;

    if (!find_earlier(c, j_text(request->details, "job"), j_int(request->details, "started"), request->id, &open_id,
                      &given)
        || !read_effect(c, request, &effect))
        return false;
    *is_approved = effect && given + j_int(request->details, "extra_seconds") <= free_seconds
                && !j_bool(effect, "is_past_partition") && !json_array_size(j_get(effect, "reservations"));
    return !open_id || fail(c, E_CONFLICT, "Request %" PRId64 " for this job is still open.", open_id);
}

/* It tells of other groups' jobs, so it is for admins. */
static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *effect, *delayed;

    if (!c->actor.is_admin || !text_equal(request->state, "pending"))
        return true;
    if (!read_effect(c, request, &effect)
        || !db_rows(c,
                    "SELECT label, username, gpus, iif(expected_at > :now, expected_at, NULL) AS expected_at"
                    " FROM delayed_job ORDER BY priority DESC, id LIMIT 5",
                    IN(j_text(request->details, "job"), j_int(request->details, "started")), &delayed))
        return false;
    j_set(r->view, "effect", effect);
    j_set(r->view, "delayed", delayed);
    return true;
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    json_t *effect;

    return read_effect(c, request, &effect) && (effect || fail(c, E_CONFLICT, "The job is no longer running."));
}

static bool raise_limit(struct ctx *c, const struct request_row *request)
{
    const char *label = j_text(request->details, "job");

    if (!agent_call(c, "slurm.extend",
                    OBJECT(c, {"job", J(label)}, {"started_at", J(j_int(request->details, "started"))},
                           {"minutes", J(j_int(request->details, "limit_seconds") / MINUTE)}),
                    NULL))
        return false;
    mirror_reread_job(strtoll(label, NULL, 10));
    return true;
}

static bool is_revocable(const struct request_row *request)
{
    return true;
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    const char *label = j_text(request->details, "job");
    const char *limit = clock_duration(c, j_int(request->details, "limit_seconds"));

    return audit(c, "job.extended", CONCAT(c, "job ", label), CONCAT(c, "to ", limit))
        && message_person(c, request->person_id, text_format(c, "Job %s has more time", label),
                          text_format(c, "The time limit of job %s is now %s.\n\n%s", label, limit,
                                      site_link(c, "/jobs/%s", label)));
}

/* A job may have only minutes left, so this waits behind nothing else. */
static const struct task_lane lane = {"time limits"};
static const struct task_kind apply_task = REQUEST_TASK("apply_time", &lane);

static const struct request_kind time_kind = {
    "time",
    (const struct request_step[]){{"Raise the job's time limit in Slurm", raise_limit}, {0}},
    &apply_task,
    .read = read_request,
    .opened = opened,
    .show = show,
    .approved = approved,
    .is_revocable = is_revocable,
    .applied = applied};

static bool ask_for_time(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &time_kind);
}

static bool offer_on_page(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    int64_t open_id, given;

    if (r->is_api || site.trial_pages)
        return true;
    if (!check_job(c, job))
        return recover(c).code;
    if (!find_earlier(c, job->label, job->details->started_at, 0, &open_id, &given))
        return false;
    j_set(r->view, "time_request_id", open_id);
    j_set(r->view, "can_ask_for_time", (bool)!open_id);
    j_set(r->view, "free_seconds", free_seconds > given ? free_seconds - given : 0);
    return true;
}

static bool withdraw(struct ctx *c, int64_t id)
{
    struct request_row request;

    return requests_get(c, id, &request)
        && (!text_equal(request.state, "pending") || requests_withdraw(c, &request, ""));
}

/* A request whose job has ended leaves the inbox by itself. */
static bool withdraw_overtaken(struct ctx *c, void *unused)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(
            c,
            "SELECT id FROM request WHERE state = 'pending' AND kind = 'time' AND EXISTS (SELECT 1 FROM mirror.job"
            " WHERE label = details ->> 'job' AND started_at = details ->> 'started' AND is_over)",
            IN(), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!tx_begin(c) || !tx_end(c, withdraw(c, json_integer_value(id))))
            return false;
    return true;
}

static struct worker sweeper = WORKER(.round = withdraw_overtaken, .period_ms = 5000);

static const struct route routes[] = {
    {POST, "/jobs/:id/more-time", SIGNED_IN, ask_for_time, .form = "/jobs/:id", .pool = WAITS, .is_page_only = true},
    {0},
};

const struct feature extensions_feature = {
    .settings = settings,
    .routes = routes,
    .tasks = TASKS(&apply_task),
    .request_kinds = REQUEST_KINDS(&time_kind),
    .workers = WORKERS(&sweeper),
    .job_panel = offer_on_page,
};
