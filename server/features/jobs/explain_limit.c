/* Which limit holds a job back, and who in its group is using it. */
#include "server/features/jobs/explain.h"

#include "base/clock.h"
#include "base/size.h"
#include "db/db.h"
#include "server/core/mirror/limits.h"
#include "server/features/jobs/jobs.h"

enum { USERS_NAMED = 5 };

struct limit {
    const struct limit_kind *kind;
    enum limit_reach reach;
    const char *holder, *partition; /* the latter is "" unless the limit is for one */
    int64_t amount, needed, used;
    json_t *users; /* username and amount, largest first; no name for those who may not be named */
};

static const struct {
    const char *key, *noun;
} units[] = {
    [LIMIT_GPUS] = {"gpus", "GPU"},    [LIMIT_CPUS] = {"cpus", "CPU"},       [LIMIT_NODES] = {"node_count", "node"},
    [LIMIT_MEMORY] = {"memory_bytes"}, [LIMIT_JOBS] = {NULL, "running job"}, [LIMIT_TIME] = {"limit_seconds"},
    [LIMIT_GPU_TIME] = {"gpus"},
};

static const char *quantity(struct ctx *c, enum limit_unit unit, int64_t amount)
{
    if (unit == LIMIT_MEMORY)
        return text_format(c, "%s of memory", size_format_binary(c, amount));
    if (unit == LIMIT_GPU_TIME)
        return text_format(c, "%.1f GPU-hours", (double)amount / HOUR);
    return unit == LIMIT_TIME ? clock_duration(c, amount) : text_count(c, amount, units[unit].noun);
}

static int64_t needed_by(const struct job *job, enum limit_unit unit)
{
    switch (unit) {
    case LIMIT_GPUS:
        return job->gpus;
    case LIMIT_CPUS:
        return job->cpus;
    case LIMIT_NODES:
        return job->node_count;
    case LIMIT_MEMORY:
        return job->details->memory_bytes;
    case LIMIT_TIME:
        return job->limit_seconds;
    case LIMIT_GPU_TIME:
        return job->gpus * job->limit_seconds;
    default:
        return 1;
    }
}

static bool find_candidates(struct ctx *c, const struct job *job, const struct limit_kind *kind,
                            struct cluster_limits *candidates)
{
    return cluster_limits(c, kind, (struct limit_subject){job->user, job->account, job->partition, job->details->qos},
                          candidates);
}

static bool measure_use(struct ctx *c, const struct job *job, struct limit *limit)
{
    bool is_qos = slurm_limit_is_of_qos(limit->kind), is_own_qos = text_equal(limit->holder, job->details->qos);
    json_t *user;
    size_t i;

    if (!db_rows(c,
                 "SELECT iif(account = :group AND EXISTS (SELECT 1 FROM visible_job"
                 " WHERE visible_job.id = job.id), username, NULL) AS who, sum(CASE :key WHEN 'gpus' THEN gpus"
                 " WHEN 'cpus' THEN cpus WHEN 'node_count' THEN node_count WHEN 'memory_bytes' THEN memory_bytes"
                 " ELSE 1 END) AS amount FROM mirror.job INDEXED BY job_running WHERE state = 'RUNNING'"
                 " AND NOT is_lost AND (:is_any_account OR account = :group) AND :username IN ('', username)"
                 " AND :qos IN ('', qos) AND :partition IN ('', partition) GROUP BY who HAVING amount"
                 " ORDER BY amount DESC, who",
                 IN(NAMED(group, job->account), NAMED(key, units[limit->kind->unit].key),
                    NAMED(is_any_account, is_qos && limit->reach != PER_ACCOUNT),
                    NAMED(username, limit->reach == PER_USER ? job->user : ""),
                    NAMED(qos, is_qos && is_own_qos ? limit->holder : ""),
                    NAMED(partition, is_qos && !is_own_qos ? job->partition : limit->partition)),
                 &limit->users))
        return false;
    limit->used = 0;
    json_array_foreach (limit->users, i, user)
        limit->used += j_int(user, "amount");
    return true;
}

static const char *name_users(struct ctx *c, const struct limit *limit)
{
    json_t *names = j_array(c), *user;
    size_t i;

    json_array_foreach (limit->users, i, user) {
        int64_t amount = j_int(user, "amount");

        if (j_text(user, "who") && json_array_size(names) < USERS_NAMED)
            j_push(names, text_format(c, "%s %s", j_text(user, "who"),
                                      limit->kind->unit == LIMIT_MEMORY ? size_format_binary(c, amount)
                                                                        : text_of_int(c, amount)));
    }
    return json_array_size(names) && limit->reach != PER_USER ? text_format(c, " (%s)", j_join(c, names, ", ")) : "";
}

static const char *describe(struct ctx *c, const struct job *job, const struct limit *limit)
{
    enum limit_unit unit = limit->kind->unit;
    const char *amount = quantity(c, unit, limit->amount), *needed = quantity(c, unit, limit->needed);
    const char *under = slurm_limit_is_of_qos(limit->kind) ? text_format(c, " under QOS %s", limit->holder)
                      : *limit->partition                  ? CONCAT(c, " in ", limit->partition)
                                                           : "";
    const char *who = limit->reach == PER_JOB     ? "one job"
                    : limit->reach == PER_USER    ? job->user
                    : limit->reach == PER_ACCOUNT ? text_format(c, "the group %s", job->account)
                                                  : "the whole cluster";

    if (unit == LIMIT_GPU_TIME)
        return text_format(c, "Waiting: it may take %s, more than is left of the %s that %s may use. %s", needed,
                           amount, who, "Lower --time, or ask an admin for more.");
    if (limit->needed > limit->amount)
        return text_format(c, "Cannot start: it asks for %s, and %s may have at most %s%s. %s", needed, who, amount,
                           under, "Ask for less, or ask an admin to raise the limit.");
    return text_format(c, "Waiting: %s is using %s of a limit of %s%s%s%s. It can start when enough of those jobs end.",
                       who, unit == LIMIT_MEMORY ? size_format_binary(c, limit->used) : text_of_int(c, limit->used),
                       amount, under, name_users(c, limit),
                       unit == LIMIT_JOBS ? "" : text_format(c, ", and this job needs %s", needed));
}

static struct limit limit_of(const struct job *job, const struct limit_kind *kind,
                             const struct cluster_limit *candidate)
{
    bool is_personal = kind->reach == PER_ACCOUNT && *candidate->username;

    return (struct limit){kind,
                          is_personal ? PER_USER : kind->reach,
                          candidate->holder,
                          candidate->partition,
                          candidate->amount,
                          needed_by(job, kind->unit)};
}

/* Whether the job's QOS sets the limit that is the counterpart of this one of an association, and so overrides it. */
static bool check_is_overridden(struct ctx *c, const struct job *job, const struct limit_kind *kind,
                                bool *is_overridden)
{
    enum limit_reach reach = kind->reach == PER_ACCOUNT ? PER_QOS : kind->reach;
    const struct limit_kind *other;
    struct cluster_limits candidates = {0};

    for (size_t i = 0; !slurm_limit_is_of_qos(kind) && (other = slurm_limit_kind_at(i)); i++)
        if (slurm_limit_is_of_qos(other) && other->unit == kind->unit && other->reach == reach
            && !find_candidates(c, job, other, &candidates))
            return false;
    *is_overridden = candidates.count;
    return true;
}

/* The first holder of a limit overrides the others, except that a user's and their account's Grp limits both hold. */
bool job_explain_limit_ahead(struct ctx *c, const struct job *job, const char **sentence)
{
    const struct limit_kind *kind;
    struct cluster_limits candidates;
    bool is_overridden;

    *sentence = NULL;
    for (size_t i = 0; !*sentence && (kind = slurm_limit_kind_at(i)); i++) {
        if (!find_candidates(c, job, kind, &candidates) || !check_is_overridden(c, job, kind, &is_overridden))
            return false;
        EACH (candidate, candidates) {
            struct limit limit = limit_of(job, kind, candidate);

            if (!is_overridden && limit.needed > limit.amount
                && (candidate == candidates.items || text_starts(kind->reason, "AssocGrp")))
                *sentence = describe(c, job, &limit);
        }
    }
    return true;
}

bool explain_limit(struct ctx *c, const struct job *job, const char **sentence)
{
    const struct limit_kind *kind = slurm_limit_kind(job->reason);
    struct cluster_limits candidates;

    *sentence = NULL;
    if (!kind)
        return true;
    if (!find_candidates(c, job, kind, &candidates))
        return false;
    for (size_t i = 0; !*sentence && i < candidates.count; i++) {
        struct limit limit = limit_of(job, kind, &candidates.items[i]);

        if (limit.reach != PER_JOB && !measure_use(c, job, &limit))
            return false;
        if (kind->unit == LIMIT_GPU_TIME || limit.used + limit.needed > limit.amount)
            *sentence = describe(c, job, &limit);
    }
    return true;
}
