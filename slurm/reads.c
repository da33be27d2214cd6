#include "slurm/reads.h"

#include "base/clock.h"
#include "base/names.h"
#include "slurm/accounts.h"
#include "slurm/cluster.h"
#include "slurm/control.h"
#include "slurm/job.h"
#include "slurm/job_report.h"
#include "slurm/submit.h"

#include <grp.h>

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

#define refuse(c, ...) fail(c, E_FORBIDDEN, "The agent refuses: " __VA_ARGS__)

static bool job_argument(struct ctx *c, const struct slurm_reading *reading, const char **label)
{
    *label = j_text(reading->arguments, "job");
    return slurm_is_job_label(*label) || refuse(c, "that is not a job id.");
}

static bool user_argument(struct ctx *c, const struct slurm_reading *reading, const char **name)
{
    *name = j_text(reading->arguments, "user");
    return name_is_usable(*name) || refuse(c, "the user's name must be " SITE_NAME_RULE ".");
}

static bool is_within_a_day(int64_t from, int64_t to)
{
    return from > 0 && to > from && to - from <= DAY;
}

static bool stream_history(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    int64_t from = j_int(reading->arguments, "from"), to = j_int(reading->arguments, "to");

    if (!is_within_a_day(from, to))
        return refuse(c, "history is read at most a day at a time.");
    return slurm_stream(c, slurm, slurm_history_path(c, slurm, from, to), HISTORY_SECONDS, reading->sink);
}

bool slurm_read_steps(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    int64_t from = j_int(reading->arguments, "from"), to = j_int(reading->arguments, "to");

    if (!is_within_a_day(from, to))
        return refuse(c, "steps are read at most a day at a time.");
    return slurm_stream(c, slurm, slurm_steps_path(c, slurm, from, to), ACCOUNTING_SECONDS, reading->sink);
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

static bool send_json(struct ctx *c, const struct slurm_reading *reading, const json_t *value)
{
    return reading->sink.write(c, reading->sink.state, bytes_of(j_dump(c, value)));
}

static bool stream_partition_access(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    json_t *partitions, *partition;
    const char *name;

    if (!slurm_partition_access(c, slurm, &partitions))
        return false;
    json_object_foreach (partitions, name, partition)
        j_set(partition, "allowed_users", members_of(c, j_get(partition, "allowed_groups")));
    return send_json(c, reading, partitions);
}

static bool stream_long_task_lists(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *label = NULL;
    json_t *lists;

    return (!j_text(reading->arguments, "job") || job_argument(c, reading, &label))
        && slurm_long_task_lists(c, slurm, label, &lists) && send_json(c, reading, lists);
}

static bool name_default_qos(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *user, *qos;

    if (!user_argument(c, reading, &user)
        || !slurm_default_qos(c, slurm, user, j_text(reading->arguments, "account"), &qos))
        return false;
    j_set(reading->result, "name", qos);
    return true;
}

static bool stream_past_job(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *label;

    return job_argument(c, reading, &label)
        && slurm_stream(c, slurm, slurm_past_job_path(c, slurm, label), ACCOUNTING_SECONDS, reading->sink);
}

static bool stream_associations(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    return slurm_stream(c, slurm, slurm_associations_path(c, slurm), ACCOUNTING_SECONDS, reading->sink);
}

static bool name_default_account(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *user, *account;

    if (!user_argument(c, reading, &user) || !slurm_default_account(c, slurm, user, &account))
        return false;
    j_set(reading->result, "name", account);
    return true;
}

static bool stream_job_report(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *label, *user;
    json_t *report;

    return job_argument(c, reading, &label) && user_argument(c, reading, &user)
        && slurm_job_report(c, slurm, label, user, &report) && send_json(c, reading, report);
}

/* The reads that are more than a fixed path. */
static const struct {
    const char *name;
    bool (*run)(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading);
} computed_reads[] = {
    {"history", stream_history},
    {"past_job", stream_past_job},
    {"job_report", stream_job_report},
    {"associations", stream_associations},
    {"default_account", name_default_account},
    {"default_qos", name_default_qos},
    {"partition_access", stream_partition_access},
    {"long_task_lists", stream_long_task_lists},
};

static bool stream_listed(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading,
                          const struct read *read)
{
    const char *label = "";

    if (read->is_recent && (slurm->version < SLURM_OLDEST_VERSION || slurm->is_early)) {
        j_set(reading->result, "is_unsupported", YES);
        return true;
    }
    return (!read->takes_job || job_argument(c, reading, &label))
        && slurm_stream(c, slurm, text_format(c, "%s%s", read->path, label), read->timeout_seconds, reading->sink);
}

bool slurm_read_named(struct ctx *c, const struct slurm *slurm, const struct slurm_reading *reading)
{
    const char *what = j_text(reading->arguments, "what");

    for (size_t i = 0; i < COUNT(computed_reads); i++)
        if (text_equal(computed_reads[i].name, what))
            return computed_reads[i].run(c, slurm, reading);
    for (const struct read *read = reads; read < reads + COUNT(reads); read++)
        if (text_equal(read->name, what))
            return stream_listed(c, slurm, reading, read);
    return refuse(c, "it does not know that read.");
}
