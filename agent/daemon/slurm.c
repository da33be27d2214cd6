/* Verbs for jobs: a user's token, cluster-wide reads and cancelling. */
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "slurm/accounts.h"
#include "slurm/cluster.h"
#include "slurm/control.h"
#include "slurm/job.h"
#include "slurm/submit.h"
#include <grp.h>

/* The only reads that the Operator's token is lent to. None of them gives a job's script. */
static const struct read {
    const char *name, *path;
    int timeout_seconds;
    bool takes_job;
    bool is_recent; /* since Slurm 23.11.5 */
} reads[] = {
    {"jobs", "slurm/jobs", 100},
    {"job_states", "slurm/jobs/state/", 15, .is_recent = true},
    {"job", "slurm/job/", 30, true},

    {"nodes", "slurm/nodes", 30},
    {"partitions", "slurm/partitions", 30},
    {"reservations", "slurm/reservations", 30},

    {"qos", "slurmdb/qos", 30},
};

enum { HISTORY_SECONDS = 100, ACCOUNTING_SECONDS = 60 };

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

static bool stream_history(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    int64_t from = j_int(call->arguments, "from"), to = j_int(call->arguments, "to");

    return ((from > 0 && to > from && to - from <= DAY) || refuse(c, "history is read at most a day at a time."))
        && slurm_stream(c, slurm, slurm_history_path(c, slurm, from, to), HISTORY_SECONDS, call_sink(call));
}

static json_t *members_of(struct ctx *c, const json_t *groups)
{
    json_t *members = j_array(c), *name;
    size_t i;

    json_array_foreach (groups, i, name) {
        const struct group *group = getgrnam(json_string_value(name));
        for (char **member = group ? group->gr_mem : NULL; member && *member; member++)
            j_push(members, *member);
    }
    return members;
}

static bool send_json(struct ctx *c, struct call *call, const json_t *value)
{
    return call_sink(call).write(c, call, bytes_of(j_dump(c, value)));
}

static bool stream_partition_access(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *partitions, *partition;
    const char *name;

    if (!slurm_partition_access(c, slurm, &partitions))
        return false;
    json_object_foreach (partitions, name, partition)
        j_set(partition, "allowed_users", members_of(c, j_get(partition, "allowed_groups")));
    return send_json(c, call, partitions);
}

static bool stream_long_task_lists(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *label = NULL;
    json_t *lists;

    return (!j_text(call->arguments, "job") || job_argument(c, call, &label))
        && slurm_long_task_lists(c, slurm, label, &lists) && send_json(c, call, lists);
}

static bool name_default_qos(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *user, *qos;

    if (!call_name(c, call, "user", &user)
        || !slurm_default_qos(c, slurm, user, j_text(call->arguments, "account"), &qos))
        return false;
    j_set(call->result, "name", qos);
    return true;
}

static bool stream_past_job(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *label;

    return job_argument(c, call, &label)
        && slurm_stream(c, slurm, slurm_past_job_path(c, slurm, label), ACCOUNTING_SECONDS, call_sink(call));
}

static bool stream_associations(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_stream(c, slurm, slurm_associations_path(c, slurm), ACCOUNTING_SECONDS, call_sink(call));
}

static bool name_default_account(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *user, *account;

    if (!call_name(c, call, "user", &user) || !slurm_default_account(c, slurm, user, &account))
        return false;
    j_set(call->result, "name", account);
    return true;
}

/* The reads that are more than a fixed path. */
static const struct {
    const char *name;
    bool (*run)(struct ctx *c, struct call *call, const struct slurm *slurm);
} computed_reads[] = {
    {"history", stream_history},
    {"past_job", stream_past_job},
    {"associations", stream_associations},
    {"default_account", name_default_account},
    {"default_qos", name_default_qos},
    {"partition_access", stream_partition_access},
    {"long_task_lists", stream_long_task_lists},
};

static bool stream_listed(struct ctx *c, struct call *call, const struct slurm *slurm, const struct read *read)
{
    const char *label = "";

    if (read->is_recent && (slurm->version < SLURM_OLDEST_VERSION || slurm->is_early)) {
        j_set(call->result, "is_unsupported", YES);
        return true;
    }
    return (!read->takes_job || job_argument(c, call, &label))
        && slurm_stream(c, slurm, text_format(c, "%s%s", read->path, label), read->timeout_seconds, call_sink(call));
}

static bool stream_read(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *what = j_text(call->arguments, "what");

    for (size_t i = 0; i < COUNT(computed_reads); i++)
        if (text_equal(computed_reads[i].name, what))
            return computed_reads[i].run(c, call, slurm);
    for (const struct read *read = reads; read < reads + COUNT(reads); read++)
        if (text_equal(read->name, what))
            return stream_listed(c, call, slurm, read);
    return refuse(c, "it does not know that read.");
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
