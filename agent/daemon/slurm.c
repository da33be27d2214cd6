/* Verbs for jobs: a user's token, cluster-wide reads and cancelling. */
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"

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

static bool find_owner(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *reply;

    if (!slurm_call(c, slurm, "GET", text_format(c, "slurm/job/%s", j_text(call->arguments, "job")), NULL, &reply))
        return false;
    j_set(call->result, "user", slurm_job_from_controller(c, json_array_get(j_get(reply, "jobs"), 0)).user);
    return true;
}

static bool send_cancel(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_cancel(c, slurm, j_text(call->arguments, "job"));
}

bool verb_slurm_cancel(struct ctx *c, struct call *call)
{
    struct call found = {call->arguments, j_object(c), -1};
    const char *label, *owner;

    return job_argument(c, call, &label) && as_operator(c, &found, find_owner)
        && call_name(c, &(struct call){.arguments = found.result}, "user", &owner) && managed_ever(c, owner)
        && as_operator(c, call, send_cancel);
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
