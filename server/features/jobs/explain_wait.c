/* Why a job waits. */
#include "server/features/jobs/explain.h"

#include "base/clock.h"
#include "db/changes.h"
#include "db/db.h"
#include "server/core/mirror/nodes.h"

#include <stdlib.h>
#include <sys/param.h>

enum { DEPENDENCIES_NAMED = 3 };

static const struct phrase waits[] = {
    {"None", "Waiting for the scheduler to look at it."},
    {"JobHeldUser", "Held by its owner. It will not start until it is released."},
    {"JobHeldAdmin", "Held by an admin. Ask them to release it."},
    {"JobHoldMaxRequeue", "Held: it has been requeued too many times. Ask an admin."},
    {"JobArrayTaskLimit", "Waiting for the array's running tasks: the % in its --array limits how many run at once."},
    {"PartitionConfig", "Cannot start: it asks for more than its partition has. Ask for less, or use another."},
    {"PartitionDown", "Waiting: its partition is down. Use another, or wait for it to return."},
    {"PartitionInactive", "Waiting: its partition is closed. Use another, or wait for it to open."},
    {"BadConstraints", "Cannot start: no node has what it asks for. Cancel it and change its request."},
    {"InvalidAccount", "Cannot start: its owner may no longer use this group. Cancel it."},
    {"InvalidQOS", "Cannot start: its owner may not use this quality of service. Cancel it."},
    {"Reservation", "Waiting for its reservation to begin."},
    {"Licenses", "Waiting for a software licence to come free."},
    {"Cleaning", "Waiting while Slurm cleans up after its last run."},
    {"Prolog", "Starting: its nodes are being made ready."},
    {"AssocGrpGRES", "Waiting: it would go over a limit on GPUs that covers the group. Asking for fewer would help."},
    {"Assoc", "Waiting: it would go over a limit of the group or the user. Asking for less would help."},
    {"QOS", "Waiting: it would go over a limit of its quality of service. Asking for less would help."},
    {"", NULL},
};

/* To the minute, so that a page does not change each second. */
static const char *time_until(struct ctx *c, int64_t time)
{
    return clock_duration(c, MAX((time - clock_now() + MINUTE / 2) / MINUTE, 1) * MINUTE);
}

/* NULL unless too few of its partition's nodes take jobs. */
static bool explain_lack_of_nodes(struct ctx *c, const struct job *job, const char **sentence)
{
    const char *partition = job->partition, *names;
    int64_t available, out;

    if (!db_one(c, "SELECT max(nodes_up), max(nodes_out), max(causes) FROM mirror.shortage WHERE partition = ?",
                IN(partition), OUT(&available, &out, &names)))
        return false;
    *sentence = out && available < job->node_count
                  ? text_format(c,
                                "Waiting for nodes that are down, drained or reserved: it needs %s, and %s has %" PRId64
                                " in service%s. The Cluster page says why.",
                                text_count(c, job->node_count, "node"), partition, available,
                                out <= 4 ? CONCAT(c, " (", names, ")") : "")
                  : NULL;
    return true;
}

static bool explain_resources(struct ctx *c, const struct job *job, const char **sentence)
{
    const char *partition = job->partition;
    int64_t gpus = job->gpus, free_gpus = 0;
    struct gpu_counts types;

    if (!gpus || strchr(partition, ',')) {
        *sentence =
            text_format(c, "Waiting: it is next in line, for room for %s on %s. A smaller job may start sooner.",
                        gpus ? text_count(c, gpus, "GPU") : text_count(c, job->cpus, "CPU"),
                        text_count(c, job->node_count, "node"));
        return true;
    }
    if (!cluster_gpus(c, partition, &types))
        return false;
    EACH (type, types)
        free_gpus += type->free;
    *sentence = text_format(c, "Waiting: it is next in line. It needs %s, and %s has %s free%s.%s",
                            text_count(c, gpus, "GPU"), partition, text_number(c, free_gpus),
                            free_gpus >= gpus ? ", but not on nodes that fit the rest of its request" : "",
                            free_gpus || gpus > 1 ? " A smaller job may start sooner." : "");
    return true;
}

static bool explain_priority(struct ctx *c, const struct job *job, const char **sentence)
{
    int64_t ahead = MAX(job->details->jobs_ahead, 0);

    *sentence =
        CONCAT(c, "Waiting behind ", ahead ? text_count(c, ahead, "job") : "jobs", " with higher priority",
               ahead ? " in " : "", ahead ? job->partition : "", ". A shorter --time may let it fit in sooner.");
    return true;
}

static bool explain_begin(struct ctx *c, const struct job *job, const char **sentence)
{
    int64_t eligible_at = job->details->eligible_at;
    const char *when = eligible_at > clock_now() ? text_format(c, ", in about %s", time_until(c, eligible_at)) : "";

    *sentence = job->details->restarts ? text_format(c, "Requeued: Slurm lets it start again after a pause%s.", when)
                                       : text_format(c, "Waiting for the start time that --begin gave it%s.", when);
    return true;
}

/* `part` is such as "afterok:12_*(failed)". */
static bool describe_dependency(struct ctx *c, const struct job *job, const char *part, const char **words)
{
    const char *id = strchr(part, ':'), *label, *state;

    if (!id) {
        *words = "its owner's other jobs of the same name";
        return true;
    }

    const char *kind = text_from(c, part, (size_t)(id - part));
    const char *need = text_equal(kind, "afternotok")           ? "fail"
                     : text_equal(kind, "after")                ? "start"
                     : text_has_word("afterok aftercorr", kind) ? "succeed"
                                                                : "end";
    label = text_from(c, id + 1, strspn(id + 1, DIGITS "_"));
    if (db_one(c,
               "SELECT rtrim(:label, '_'), iif(is_array AND label <> :label, '', replace(lower(state), '_',"
               " ' ')) FROM visible_job WHERE base_id = :base_id AND account = :account"
               " ORDER BY label = :label DESC, submitted_at DESC LIMIT 1",
               IN(label, NAMED(base_id, strtoll(label, NULL, 10)), job->account), OUT(&label, &state)))
        *words = text_format(c, "job %s%s to %s", label, *state ? text_format(c, " (%s)", state) : "", need);
    else
        *words = text_format(c, "a job outside this group to %s", need);
    return !c->error.code || recover_from(c, E_NOT_FOUND);
}

static bool explain_dependency(struct ctx *c, const struct job *job, const char **sentence)
{
    const char *dependency = job->details->dependency, *words;
    bool is_hopeless = text_equal(job->reason, "DependencyNeverSatisfied");
    bool is_any = strchr(dependency, '?'), only_failed = is_hopeless && strstr(dependency, "(failed)");
    json_t *named = j_array(c);
    int64_t others = 0;

    for (char **part = text_split(c, dependency, is_any ? '?' : ','); *part; part++) {
        if (!**part || (only_failed && !strstr(*part, "(failed)")))
            continue;
        if (json_array_size(named) == DEPENDENCIES_NAMED)
            others++;
        else if (describe_dependency(c, job, *part, &words))
            j_push(named, words);
        else
            return false;
    }
    if (others)
        j_push(named, text_count(c, others, "other job"));
    words = json_array_size(named) ? j_join(c, named, is_any ? " or " : " and ") : "another job";
    *sentence =
        is_hopeless ? text_format(
            c, "It will never start: it waits for %s, which can no longer happen. Cancel it, or edit its dependency.",
            words)
                    : text_format(c, "Waiting for %s.", words);
    return true;
}

static bool explain_partition(struct ctx *c, const struct job *job, const char **sentence)
{
    int64_t max_seconds, min_nodes, max_nodes;

    if (!db_one(c,
                "SELECT max(partition_json ->> 'max_seconds'), max(partition_json ->> 'min_nodes', 1),"
                " coalesce(nullif(partition_json ->> 'max_nodes', 0), partition_json ->> 'node_count')"
                " FROM mirror.partition WHERE instr(',' || ? || ',', ',' || name || ',')",
                IN(job->partition), OUT(&max_seconds, &min_nodes, &max_nodes)))
        return false;
    if (text_equal(job->reason, "PartitionTimeLimit"))
        *sentence =
            text_format(c, "Cannot start: it asks for %s, and %s allows %s. Lower --time, or use another partition.",
                        clock_duration(c, job->limit_seconds), job->partition,
                        max_seconds ? clock_duration(c, max_seconds) : "less");
    else
        *sentence = text_format(c,
                                "Cannot start: it asks for %s, and %s allows %" PRId64 " to %" PRId64
                                ". Change --nodes or the partition.",
                                text_count(c, job->node_count, "node"), job->partition, min_nodes, max_nodes);
    return true;
}

static bool explain_nodes(struct ctx *c, const struct job *job, const char **sentence)
{
    int64_t count;

    if (!db_one(c,
                "SELECT count(*) FROM mirror.node WHERE NOT node_json ->> 'is_available'"
                " AND ? IN (SELECT value FROM json_each(node_json, '$.partitions'))",
                IN(job->partition), OUT(&count)))
        return false;
    *sentence = text_format(c, "Waiting for nodes that are down, drained or reserved%s. The Cluster page says why.",
                            count ? text_format(c, " (%" PRId64 " in %s)", count, job->partition) : "");
    return true;
}

/* Slurm does not say which reservation is in the way. It is taken to be the first maintenance that the job would run
 * into: any, if Slurm says that nodes are unavailable, and otherwise one of the whole cluster. */
static bool explain_maintenance(struct ctx *c, const struct job *job, const char **sentence)
{
    const char *reason = job->reason;
    bool lacks_nodes = text_starts(reason, "ReqNodeNotAvail");
    int64_t starts_at, ends_at, limit_seconds = job->limit_seconds;

    if (!lacks_nodes && !text_has_word("Resources Priority", reason))
        return true;
    if (!db_one(c,
                "SELECT min(starts_at), ends_at FROM mirror.reservation WHERE is_maintenance AND (has_all_nodes"
                " OR :lacks_nodes) AND ends_at > :now AND (:limit_seconds = 0"
                " OR starts_at < :now + :limit_seconds) HAVING count(*)",
                IN(lacks_nodes, limit_seconds), OUT(&starts_at, &ends_at)))
        return recover_from(c, E_NOT_FOUND);
    if (starts_at <= clock_now())
        *sentence = text_format(c, "Waiting for maintenance to end, in about %s.", time_until(c, ends_at));
    else
        *sentence = text_format(c, "Waiting: with %s it would run into maintenance that begins in %s and lasts %s. %s",
                                limit_seconds ? text_format(c, "its time limit of %s", clock_duration(c, limit_seconds))
                                              : "no time limit",
                                time_until(c, starts_at), clock_duration(c, ends_at - starts_at),
                                "A --time that ends before then would let it start sooner.");
    return true;
}

/* Most of the time no node is out and no maintenance is planned, and a list need not ask for each of its jobs. */
static bool read_any_hindrance(struct ctx *c, const void *unused, void **is_any)
{
    return db_one(
        c,
        "SELECT EXISTS (SELECT 1 FROM mirror.shortage) OR EXISTS (SELECT 1 FROM mirror.reservation WHERE is_maintenance)",
        IN(), OUT((bool *)(*is_any = NEW(c, bool, 1))));
}

static bool explain_hindrance(struct ctx *c, const struct job *job, const char **sentence)
{
    const bool *is_any;

    if (!db_share(c, (struct shared){"any hindrance", read_any_hindrance}, &is_any)
        || (*is_any && !explain_maintenance(c, job, sentence)))
        return false;
    return !*is_any || *sentence || !text_has_word("Resources Priority", job->reason)
        || explain_lack_of_nodes(c, job, sentence);
}

static bool explain_reason(struct ctx *c, const struct job *job, const char **sentence)
{
    static const struct {
        const char *word;
        bool (*explain)(struct ctx *c, const struct job *job, const char **sentence);
    } cases[] = {
        {"Resources", explain_resources},
        {"Priority", explain_priority},
        {"BeginTime", explain_begin},
        {"Dependency", explain_dependency},
        {"PartitionTimeLimit", explain_partition},
        {"PartitionNodeLimit", explain_partition},
        {"ReqNodeNotAvail", explain_nodes},
        {"NodeDown", explain_nodes},
    };
    const char *reason = job->reason;

    for (size_t i = 0; i < COUNT(cases); i++)
        if (text_starts(reason, cases[i].word))
            return cases[i].explain(c, job, sentence);
    if (!explain_limit(c, job, sentence))
        return false;
    if (!*sentence)
        *sentence = explain_look_up(waits, reason);
    if (!*sentence)
        *sentence = text_format(c, "Waiting, for the reason that Slurm calls %s. An admin can say more.", reason);
    return true;
}

bool explain_wait(struct ctx *c, const struct job *job, const char **sentence)
{
    int64_t expected_at = job->details->expected_at;

    *sentence = NULL;
    if (!explain_hindrance(c, job, sentence) || (!*sentence && !explain_reason(c, job, sentence)))
        return false;
    if (expected_at && !text_equal(job->reason, "BeginTime"))
        *sentence = text_format(c, "%s Slurm expects it to start in about %s.", *sentence, time_until(c, expected_at));
    return true;
}
