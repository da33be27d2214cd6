/* Verbs for jobs: a user's token, cluster-wide reads, and what is done to someone else's job. */
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"

#include "agent/bounds.h"
#include "base/clock.h"
#include "slurm/control.h"
#include "slurm/job.h"
#include "slurm/reads.h"
#include "slurm/submit.h"

static bool report_version(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    j_set(call->result, "version", slurm->version);
    j_set(call->result, "cluster", slurm->cluster);
    j_set(call->result, "is_early", slurm->is_early);
    j_set(call->result, "programs", slurm->programs);
    j_set(call->result, "conf_file", slurm->conf_file);
    return true;
}

bool verb_slurm_token(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name, *token;

    if (!call_name(c, call, "user", &name) || !managed_user(c, name, ASK_IF_POSSIBLE, &user)
        || !as_operator(c, call, report_version) || !sign_token(c, user.name, &token))
        return false;
    j_set(call->result, "url", config.slurm_url);
    j_set(call->result, "token", token);
    return true;
}

static bool job_argument(struct ctx *c, const struct call *call, const char **label)
{
    *label = j_text(call->arguments, "job");
    return slurm_is_job_label(*label) || refuse(c, "that is not a job id.");
}

static bool stream_read(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_read_named(c, slurm, &(struct slurm_reading){call->arguments, call_sink(call), call->result});
}

static bool stream_steps(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_read_steps(c, slurm, &(struct slurm_reading){call->arguments, call_sink(call), call->result});
}

bool verb_usage_steps(struct ctx *c, struct call *call)
{
    return as_operator(c, call, stream_steps);
}

bool verb_slurm_read(struct ctx *c, struct call *call)
{
    return as_operator(c, call, stream_read);
}

/* An array's id gives all of its tasks, of which the first stands for the rest. */
static bool find_job(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *label = j_text(call->arguments, "job");
    json_t *reply, *item;
    size_t i;

    if (!slurm_call(c, slurm, "GET", CONCAT(c, "slurm/job/", label), NULL, &reply))
        return false;
    json_array_foreach (j_get(reply, "jobs"), i, item) {
        struct slurm_job job = slurm_job_from_controller(c, item);

        if (!i || text_equal(job.label, label))
            json_object_update(call->result,
                               OBJECT(c, {"user", J(job.user)}, {"state", J(job.state)}, {"label", J(job.label)},
                                      {"started_at", J(job.started_at)}, {"limit_seconds", J(job.limit_seconds)}));
    }
    return true;
}

/* The job that the call names, which must be of a user whom the agent manages. */
static bool managed_job(struct ctx *c, const struct call *call, json_t **job)
{
    struct call found = {call->arguments, *job = j_object(c), -1};
    const char *label, *owner;

    return job_argument(c, call, &label) && as_operator(c, &found, find_job)
        && call_name(c, &(struct call){.arguments = *job}, "user", &owner) && managed_ever(c, owner);
}

static bool send_cancel(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_cancel(c, slurm, j_text(call->arguments, "job"));
}

bool verb_slurm_cancel(struct ctx *c, struct call *call)
{
    json_t *job;

    return managed_job(c, call, &job) && as_operator(c, call, send_cancel);
}

static bool send_hold(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_hold(c, slurm, j_text(call->arguments, "job"), j_bool(call->arguments, "is_held"));
}

bool verb_slurm_hold(struct ctx *c, struct call *call)
{
    json_t *job;

    return managed_job(c, call, &job) && as_operator(c, call, send_hold);
}

static bool send_time_limit(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_set_time_limit(c, slurm, j_text(call->arguments, "job"), j_int(call->arguments, "minutes"));
}

/* It names the new limit and the run, so a repeat changes nothing, and a requeued job gets no time. */
bool verb_slurm_extend(struct ctx *c, struct call *call)
{
    int64_t minutes = j_int(call->arguments, "minutes");
    json_t *job;

    if (!managed_job(c, call, &job) && !recover_from(c, E_NOT_FOUND))
        return false;
    int64_t present = j_int(job, "limit_seconds") / MINUTE;
    if (!text_equal(j_text(job, "state"), "RUNNING")
        || !text_equal(j_text(job, "label"), j_text(call->arguments, "job"))
        || j_int(job, "started_at") != j_int(call->arguments, "started_at"))
        return fail(c, E_CONFLICT, "The job is no longer running.");
    if (!present || minutes < present)
        return fail(c, E_CONFLICT, "The job has been given a longer time limit than that since.");
    if (minutes == present)
        return true;
    if (minutes - present > MOST_EXTRA_DAYS * DAY / MINUTE)
        return refuse(c, "a job gains at most %d days at a time.", MOST_EXTRA_DAYS);
    return as_operator(c, call, send_time_limit);
}

static bool test_as_user(struct ctx *c, struct call *call, void *slurm)
{
    json_t *verdict;

    return slurm_test_job(c, slurm, or_empty(j_text(call->arguments, "script")), j_text(call->arguments, "account"),
                          &verdict)
        && json_object_update(call->result, verdict) == 0;
}

/* sbatch makes a job the user's that it runs as. This gives the portal nothing that the user's token does not. */
bool verb_slurm_test(struct ctx *c, struct call *call)
{
    struct managed_user user;
    struct slurm slurm = slurm_for(NULL);

    bool ok = call_name(c, call, "user", &slurm.user) && managed_user(c, slurm.user, ASK_IF_POSSIBLE, &user)
           && sign_token(c, slurm.user, &slurm.token) && run_as(c, slurm.user, call, test_as_user, &slurm);

    json_object_del(call->arguments, "script"); /* arguments are logged */
    return ok;
}
