/* What sbatch makes of options taken together. */
#include "base/hostlist.h"
#include "slurm/sbatch_options.h"

#include <sys/param.h>

static bool refuse_pair(struct ctx *c, const struct sbatch_job *job, const char *one, const char *other)
{
    bool is_later = j_int(job->lines, one) > j_int(job->lines, other);

    return fail(c, E_INVALID, "%s cannot be used together with --%s.", sbatch_cite(c, job, is_later ? one : other),
                is_later ? other : one);
}

static bool check_pairs(struct ctx *c, const struct sbatch_job *job)
{
    /* Two options; and if it is only a part of the second that conflicts, that part. */
    static const char *const pairs[][3] = {
        {"mem", "mem-per-cpu"},
        {"mem", "mem-per-gpu"},
        {"mem-per-cpu", "mem-per-gpu"},
        {"exclusive", "oversubscribe"},
        {"core-spec", "thread-spec"},
        {"cpus-per-gpu", "cpus-per-task"},
        {"ntasks-per-gpu", "gpus-per-task"},
        {"ntasks-per-gpu", "gpus-per-socket"},
        {"ntasks-per-gpu", "ntasks-per-node"},
        {"ntasks-per-gpu", "tres-per-task"},
        {"cpus-per-task", "tres-per-task", "task-cpus"},
        {"cpus-per-gpu", "tres-per-task", "task-cpus"},
        {"gpus-per-task", "tres-per-task", "task-gpus"},
    };

    for (size_t i = 0; i < COUNT(pairs); i++)
        if (j_get(job->options, pairs[i][0]) && j_get(job->options, pairs[i][pairs[i][2] ? 2 : 1]))
            return refuse_pair(c, job, pairs[i][0], pairs[i][1]);
    return true;
}

static bool check_distribution(struct ctx *c, const struct sbatch_job *job)
{
    if (!text_equal(j_text(job->options, "distribution"), "arbitrary"))
        return true;
    if (j_get(job->options, "nodes"))
        return refuse_pair(c, job, "distribution", "nodes");
    return j_get(job->options, "nodelist")
        || fail(c, E_INVALID, "%s=arbitrary needs --nodelist.", sbatch_cite(c, job, "distribution"));
}

/* Given both, the controller would quietly ask for another number of GPUs. */
static bool check_gpus_of_tasks(struct ctx *c, const struct sbatch_job *job)
{
    int64_t gpus, each, tasks = j_int(job->options, "ntasks");

    if (!tasks && j_int(job->options, "nodes") == j_int(job->options, "most-nodes"))
        tasks = j_int(job->options, "nodes") * j_int(job->options, "ntasks-per-node");
    if (!tasks || !text_to_int(or_empty(j_text(job->options, "gpus")), &gpus)
        || !text_to_int(or_empty(j_text(job->options, "gpus-per-task")), &each) || !gpus || !each)
        return true;
    return gpus == tasks * each
        || fail(c, E_INVALID, "%s=%" PRId64 " contradicts %" PRId64 " tasks with --gpus-per-task=%" PRId64 ".",
                sbatch_cite(c, job, "gpus"), gpus, tasks, each);
}

static void warn_of_idle_options(struct ctx *c, struct sbatch_job *job)
{
    json_t *options = job->options;
    int64_t tasks = j_int(options, "ntasks");

    if (j_get(options, "hint")
        && (j_get(options, "ntasks-per-core") || j_get(options, "threads-per-core")
            || j_get(options, "extra-node-info"))) {
        sbatch_warn(c, job, "hint", "has no effect beside --ntasks-per-core, --threads-per-core or -B.");
        json_object_del(options, "hint");
    }
    if (j_get(options, "mail-user") && !j_get(job->lines, "mail-type"))
        sbatch_warn(c, job, "mail-user", "has no effect without --mail-type.");
    if (tasks && tasks < j_int(options, "nodes"))
        sbatch_warn(c, job, "nodes", "is lowered to %" PRId64 ", since each node needs one of the --ntasks.", tasks);
}

bool sbatch_check_together(struct ctx *c, struct sbatch_job *job)
{
    warn_of_idle_options(c, job);
    return check_pairs(c, job) && check_distribution(c, job) && check_gpus_of_tasks(c, job);
}

static void imply_from_hint(json_t *options)
{
    const char *hint = j_text(options, "hint");

    if (text_equal(hint, "multithread"))
        j_set(options, "ntasks-per-core", UINT16_MAX);
    else if (hint)
        j_set(options, "threads-per-core", 1);
    if (text_equal(hint, "compute_bound")) {
        json_object_del(options, "sockets-per-node");
        json_object_del(options, "cores-per-socket");
    }
    if (text_equal(hint, "memory_bound"))
        j_set(options, "cores-per-socket", 1);
}

static void imply_from_node_list(struct ctx *c, json_t *options, int version)
{
    json_t *listed = hostlist_expand(c, j_text(options, "nodelist")), *seen = j_object(c), *distinct = j_array(c),
           *name;
    bool is_arbitrary = text_equal(j_text(options, "distribution"), "arbitrary");
    size_t i;

    json_array_foreach (listed, i, name) {
        if (!json_object_get(seen, json_string_value(name)))
            j_push(distinct, name);
        j_set(seen, json_string_value(name), YES);
    }
    int64_t count = (int64_t)json_array_size(distinct);
    if (!j_get(options, "nodes") || (version == OPTIONS_VERSION && count > j_int(options, "nodes")))
        j_set(options, "nodes", count);
    if (is_arbitrary && !j_get(options, "ntasks"))
        j_set(options, "ntasks", (int64_t)json_array_size(listed));
    j_set(options, "nodelist", sbatch_ranged_hosts(c, is_arbitrary ? listed : distinct, is_arbitrary));
}

/* Sets "likely-tasks" too: the number that sbatch counts CPUs for. */
static void imply_tasks(json_t *options, int version)
{
    int64_t nodes = j_int(options, "nodes"), most = j_int(options, "most-nodes"), tasks = j_int(options, "ntasks");
    int64_t per_node = j_int(options, "ntasks-per-node");
    int64_t sockets = j_int(options, "sockets-per-node"), cores = j_int(options, "cores-per-socket");
    int64_t threads = j_int(options, "threads-per-core");
    bool is_fixed = !most || most == nodes;

    if (tasks && nodes) {
        j_set(options, "nodes", MIN(nodes, tasks));
        if (most || tasks < nodes)
            j_set(options, "most-nodes", most ? MIN(most, tasks) : tasks);
    } else if (!tasks && is_fixed && per_node) {
        tasks = MAX(nodes, 1) * per_node;
        if (version == OPTIONS_VERSION)
            j_set(options, "ntasks", tasks);
    } else if (!tasks && is_fixed && (nodes || j_get(options, "extra-node-info"))) {
        tasks = MAX(nodes, 1) * MAX(sockets, 1) * MAX(cores, 1) * MAX(threads, 1);
        if (sockets || cores || threads)
            j_set(options, "ntasks", tasks);
    } else if (tasks && per_node && version != OPTIONS_VERSION) {
        j_set(options, "nodes", howmany(tasks, per_node));
    }
    j_set(options, "likely-tasks", MIN(MAX(tasks, 1), INT32_MAX));
}

json_t *sbatch_implied_options(struct ctx *c, const struct sbatch_job *job, int version)
{
    json_t *options = j_own(c, json_copy(job->options));

    if (j_get(options, "task-cpus"))
        j_set(options, "cpus-per-task", j_int(options, "task-cpus"));
    if (j_int(options, "cpus-per-task") > j_int(options, "mincpus"))
        j_set(options, "mincpus", j_int(options, "cpus-per-task"));
    imply_from_hint(options);
    if (j_get(options, "nodelist"))
        imply_from_node_list(c, options, version);
    imply_tasks(options, version);
    return options;
}
