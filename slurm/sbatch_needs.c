/* Works out the least that a job can run with. Where Slurm has a choice, it assumes the one that asks for least. */
#include "slurm/rest.h"
#include "slurm/sbatch_options.h"

#include <sys/param.h>

static int64_t times(int64_t a, int64_t b)
{
    int64_t product;

    return __builtin_mul_overflow(a, b, &product) ? INT64_C(1) << 40 : MIN(product, INT64_C(1) << 40);
}

/* Adds up a list such as "a100:2,h100:1", or with a prefix, "gpu:a100:2,disk:10". */
static int64_t count_gpus(struct ctx *c, const char *list, const char *prefix, struct sbatch_needs *needs)
{
    int64_t total = 0;

    for (char **item = text_split(c, or_empty(list), ','); *item; item++) {
        int64_t count = 1;

        if (strchr(*item, '='))
            *strchr(*item, '=') = ':';
        char **parts = text_split(c, *item, ':');
        if (!**item || (prefix && !text_equal(*parts++, prefix)))
            continue;
        if (*parts && !text_only(*parts, DIGITS, 18))
            needs->gpu_type = *parts++;
        if (*parts && !text_to_int(*parts, &count))
            count = 1;
        if (total)
            needs->gpu_type = "";
        total += times(count, 1);
    }
    return total;
}

static void need_gpus(struct sbatch_needs *needs, const char *option, int64_t in_all, int64_t per_node)
{
    in_all = MAX(in_all, times(per_node, needs->nodes));
    if (in_all > needs->gpus || per_node > needs->gpus_per_node)
        needs->gpu_option = option;
    needs->gpus = MAX(needs->gpus, in_all);
    needs->gpus_per_node = MAX(needs->gpus_per_node, per_node);
}

static void add_gpus(struct ctx *c, const json_t *options, int64_t tasks, int64_t tasks_per_node,
                     struct sbatch_needs *needs)
{
    const char *task_option = j_get(options, "task-gpus") ? "task-gpus" : "gpus-per-task";
    int64_t per_task = count_gpus(c, j_text(options, task_option), NULL, needs);
    int64_t per_socket = count_gpus(c, j_text(options, "gpus-per-socket"), NULL, needs);
    int64_t in_all = count_gpus(c, j_text(options, "gpus"), NULL, needs);
    int64_t tasks_per_gpu = j_int(options, "ntasks-per-gpu");

    need_gpus(needs, "gres", 0, count_gpus(c, j_text(options, "gres"), "gpu", needs));
    need_gpus(needs, "gpus-per-node", 0, count_gpus(c, j_text(options, "gpus-per-node"), NULL, needs));
    if (in_all && needs->gpus_per_node)
        needs->nodes = needs->most_nodes = MAX(needs->nodes, in_all / needs->gpus_per_node);
    need_gpus(needs, "gpus-per-socket", 0, times(per_socket, MAX(j_int(options, "sockets-per-node"), 1)));
    need_gpus(needs, "gpus", in_all, 0);
    need_gpus(needs, j_get(options, "task-gpus") ? "tres-per-task" : task_option, times(per_task, tasks),
              times(per_task, tasks_per_node));
    needs->gpu_tasks = in_all && per_task ? in_all / per_task : times(tasks_per_gpu, needs->gpus);
    if (tasks_per_gpu && !needs->gpus)
        need_gpus(needs, "ntasks-per-gpu", j_int(options, "ntasks") / tasks_per_gpu, 0);
}

static void add_cpus(const json_t *options, int64_t tasks, int64_t tasks_per_node, struct sbatch_needs *needs)
{
    static const char *const causes[] = {"ntasks", "ntasks-per-node", "cpus-per-task", "cpus-per-gpu"};
    int64_t per_task = MAX(j_int(options, "cpus-per-task"), 1), per_gpu = j_int(options, "cpus-per-gpu");
    bool shares_cpus = j_bool(options, "overcommit");

    for (size_t i = 0; i < COUNT(causes); i++)
        if (j_get(options, causes[i]))
            needs->cpu_option = causes[i];
    needs->cpus_per_node = MAX(times(per_task, shares_cpus ? 1 : tasks_per_node), times(per_gpu, needs->gpus_per_node));
    if (j_int(options, "mincpus") > needs->cpus_per_node) {
        needs->cpus_per_node = j_int(options, "mincpus");
        needs->cpu_option = "mincpus";
    }
    needs->cpus = MAX(times(per_task, shares_cpus ? 1 : tasks), times(per_gpu, needs->gpus));
    needs->cpus = MAX(needs->cpus, times(needs->cpus_per_node, needs->nodes));
}

static void add_memory(const json_t *options, struct sbatch_needs *needs)
{
    const struct {
        const char *option;
        int64_t in_all, per_node;
    } units[] = {{"mem", needs->nodes, 1},
                 {"mem-per-cpu", needs->cpus, needs->cpus_per_node},
                 {"mem-per-gpu", needs->gpus, MAX(needs->gpus_per_node, 1)}};

    for (size_t i = 0; i < COUNT(units); i++) {
        if (!j_get(options, units[i].option))
            continue;
        needs->memory_option = units[i].option;
        needs->memory_mib = times(j_int(options, units[i].option), units[i].in_all);
        needs->memory_mib_per_node = times(j_int(options, units[i].option), units[i].per_node);
    }
}

struct sbatch_needs sbatch_needs(struct ctx *c, const struct sbatch_job *job)
{
    json_t *options = sbatch_implied_options(c, job, SLURM_NEWEST_VERSION);
    struct sbatch_needs needs = {.nodes = MAX(j_int(options, "nodes"), 1),
                                 .most_nodes = j_int(options, "most-nodes"),
                                 .array_tasks = j_int(options, "array-tasks"),
                                 .gpu_type = "",
                                 .node_option = j_get(job->options, "nodes") ? "nodes"
                                              : j_get(options, "nodelist")   ? "nodelist"
                                                                             : "ntasks",
                                 .cpu_option = "nodes",
                                 .gpu_option = "gpus",
                                 .memory_option = "mem"};
    /* Beside --ntasks, --ntasks-per-node is only an upper bound. */
    int64_t tasks_per_node = j_get(options, "ntasks") ? 1 : MAX(j_int(options, "ntasks-per-node"), 1);
    int64_t tasks = MAX(j_int(options, "ntasks"), times(tasks_per_node, needs.nodes));

    add_gpus(c, options, tasks, tasks_per_node, &needs);
    add_cpus(options, MAX(tasks, needs.gpu_tasks), tasks_per_node, &needs);
    add_memory(options, &needs);
    return needs;
}
