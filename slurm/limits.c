#include "slurm/limits.h"

#include "base/clock.h"
#include "slurm/accounts.h"

static const struct limit_kind kinds[] = {
    {"AssocGrpGRES", LIMIT_GPUS, PER_ACCOUNT, "max.tres.total"},
    {"AssocGrpCpuLimit", LIMIT_CPUS, PER_ACCOUNT, "max.tres.total"},
    {"AssocGrpNodeLimit", LIMIT_NODES, PER_ACCOUNT, "max.tres.total"},
    {"AssocGrpMemLimit", LIMIT_MEMORY, PER_ACCOUNT, "max.tres.total"},
    {"AssocGrpJobsLimit", LIMIT_JOBS, PER_ACCOUNT, "max.jobs.per.count"},
    {"AssocGrpGRESMinutes", LIMIT_GPU_TIME, PER_ACCOUNT, "max.tres.group.minutes"},
    {"AssocMaxJobsLimit", LIMIT_JOBS, PER_USER, "max.jobs.active"},
    {"AssocMaxGRESPerJob", LIMIT_GPUS, PER_JOB, "max.tres.per.job"},
    {"AssocMaxCpuPerJobLimit", LIMIT_CPUS, PER_JOB, "max.tres.per.job"},
    {"AssocMaxNodePerJobLimit", LIMIT_NODES, PER_JOB, "max.tres.per.job"},
    {"AssocMaxMemPerJob", LIMIT_MEMORY, PER_JOB, "max.tres.per.job"},
    {"AssocMaxWallDurationPerJobLimit", LIMIT_TIME, PER_JOB, "max.jobs.per.wall_clock"},
    {"QOSGrpGRES", LIMIT_GPUS, PER_QOS, "limits.max.tres.total"},
    {"QOSGrpCpuLimit", LIMIT_CPUS, PER_QOS, "limits.max.tres.total"},
    {"QOSGrpNodeLimit", LIMIT_NODES, PER_QOS, "limits.max.tres.total"},
    {"QOSGrpMemLimit", LIMIT_MEMORY, PER_QOS, "limits.max.tres.total"},
    {"QOSGrpJobsLimit", LIMIT_JOBS, PER_QOS, "limits.max.active_jobs.count"},
    {"MaxGRESPerAccount", LIMIT_GPUS, PER_ACCOUNT, "limits.max.tres.per.account"},
    {"MaxCpuPerAccount", LIMIT_CPUS, PER_ACCOUNT, "limits.max.tres.per.account"},
    {"MaxJobsPerAccount", LIMIT_JOBS, PER_ACCOUNT, "limits.max.jobs.active_jobs.per.account"},
    {"QOSMaxGRESPerUser", LIMIT_GPUS, PER_USER, "limits.max.tres.per.user"},
    {"QOSMaxCpuPerUserLimit", LIMIT_CPUS, PER_USER, "limits.max.tres.per.user"},
    {"QOSMaxNodePerUserLimit", LIMIT_NODES, PER_USER, "limits.max.tres.per.user"},
    {"QOSMaxMemoryPerUser", LIMIT_MEMORY, PER_USER, "limits.max.tres.per.user"},
    {"QOSMaxJobsPerUserLimit", LIMIT_JOBS, PER_USER, "limits.max.jobs.active_jobs.per.user"},
    {"QOSMaxGRESPerJob", LIMIT_GPUS, PER_JOB, "limits.max.tres.per.job"},
    {"QOSMaxCpuPerJobLimit", LIMIT_CPUS, PER_JOB, "limits.max.tres.per.job"},
    {"QOSMaxNodePerJobLimit", LIMIT_NODES, PER_JOB, "limits.max.tres.per.job"},
    {"QOSMaxMemoryPerJob", LIMIT_MEMORY, PER_JOB, "limits.max.tres.per.job"},
    {"QOSMaxWallDurationPerJobLimit", LIMIT_TIME, PER_JOB, "limits.max.wall_clock.per.job"},
};

static const struct {
    const char *type, *name; /* in a list of TRES; none for a plain number */
    int64_t scale;
} units[] = {
    [LIMIT_GPUS] = {"gres", "gpu", 1},          [LIMIT_CPUS] = {"cpu", "", 1}, [LIMIT_NODES] = {"node", "", 1},
    [LIMIT_MEMORY] = {"mem", "", 1 << 20},      [LIMIT_JOBS] = {.scale = 1},   [LIMIT_TIME] = {.scale = MINUTE},
    [LIMIT_GPU_TIME] = {"gres", "gpu", MINUTE},
};

const struct limit_kind *slurm_limit_kind(const char *reason)
{
    for (const struct limit_kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        if (text_equal(kind->reason, reason))
            return kind;
    return NULL;
}

const struct limit_kind *slurm_limit_kind_at(size_t index)
{
    return index < COUNT(kinds) ? &kinds[index] : NULL;
}

bool slurm_limit_is_of_qos(const struct limit_kind *kind)
{
    return text_starts(kind->path, "limits.");
}

/* A limit of 0 is a limit, so this gives NULL for none. */
static const json_t *find_amount(const json_t *value, enum limit_unit unit)
{
    json_t *entry;
    size_t i;

    json_array_foreach (value, i, entry)
        if (text_equal(j_text(entry, "type"), units[unit].type)
            && text_equal(or_empty(j_text(entry, "name")), units[unit].name))
            return j_get(entry, "count");
    return j_bool(value, "set") && !j_bool(value, "infinite") ? j_get(value, "number") : value;
}

json_t *slurm_read_limits(struct ctx *c, const json_t *item)
{
    const char *holder = or_empty(j_text(item, j_get(item, "limits") ? "name" : "account"));
    json_t *limits = j_array(c);

    for (const struct limit_kind *kind = kinds; kind < kinds + COUNT(kinds); kind++) {
        const json_t *found = find_amount(j_get(item, kind->path), kind->unit);
        int64_t amount = json_integer_value(found);

        if (json_is_integer(found) && amount >= 0 && amount < INT32_MAX)
            j_push(limits, OBJECT(c, {"reason", J(kind->reason)}, {"holder", J(holder)},
                                  {"username", J(slurm_user_in(c, item))},
                                  {"partition", J(or_empty(j_text(item, "partition")))},
                                  {"amount", J(amount * units[kind->unit].scale)}));
    }
    return limits;
}
