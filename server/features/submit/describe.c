/* Says in words what a job will ask for. */
#include "server/features/submit/plan.h"

#include "base/clock.h"
#include "base/size.h"

#include <ctype.h>
#include <sys/param.h>

static const char *counted(struct ctx *c, int64_t count, const char *noun)
{
    return text_format(c, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *time_in_words(struct ctx *c, int64_t seconds)
{
    json_t *parts = j_array(c);

    if (seconds >= DAY)
        j_push(parts, counted(c, seconds / DAY, "day"));
    if (seconds % DAY >= HOUR)
        j_push(parts, counted(c, seconds % DAY / HOUR, "hour"));
    if (seconds % HOUR)
        j_push(parts, counted(c, seconds % HOUR / MINUTE, "minute"));
    return j_join(c, parts, " ");
}

static const char *gpus_in_words(struct ctx *c, int64_t count, const char *type)
{
    char *name = text_copy(c, or_empty(type));

    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return *name ? text_format(c, "%" PRId64 " %s", count, name) : counted(c, count, "GPU");
}

static const char *nodes_in_words(struct ctx *c, const struct sbatch_needs *needs)
{
    if (needs->most_nodes > needs->nodes)
        return text_format(c, "%" PRId64 " to %" PRId64 " nodes", needs->nodes, needs->most_nodes);
    return counted(c, needs->nodes, "node");
}

static const char *size_in_words(struct ctx *c, const struct plan *plan, int64_t gpus)
{
    const struct sbatch_needs *needs = &plan->needs;
    bool is_even = plan->whole_node_gpus || needs->gpus_per_node * needs->nodes == gpus || needs->most_nodes == 1;

    if (gpus && is_even)
        return text_format(c, "%s × %s", nodes_in_words(c, needs),
                           gpus_in_words(c, gpus / needs->nodes, plan->gpu_type));

    const char *amount =
        gpus ? gpus_in_words(c, gpus, plan->gpu_type) : counted(c, plan->cpus ? plan->cpus : needs->cpus, "CPU");
    return needs->most_nodes ? text_format(c, "%s on %s", amount, nodes_in_words(c, needs)) : amount;
}

static const char *hours_in_words(struct ctx *c, double hours)
{
    char *number = text_format(c, "%.*f", hours < 0.1 ? 2 : hours < 100 ? 1 : 0, hours);

    if (text_ends(number, ".0"))
        *strchr(number, '.') = '\0';
    return text_format(c, "%s GPU-hour%s", number, text_equal(number, "1") ? "" : "s");
}

static int64_t gpus_of(const struct plan *plan)
{
    return MAX(plan->needs.gpus, plan->whole_node_gpus * plan->needs.nodes);
}

static const char *summary(struct ctx *c, const struct plan *plan, double gpu_hours)
{
    struct buffer text = buffer_new(c);

    if (plan->needs.array_tasks)
        buffer_format(&text, "%s, each ", counted(c, plan->needs.array_tasks, "task"));
    for (const struct plan *part = plan; part; part = part->next)
        buffer_format(&text, "%s%s", part == plan ? "" : " and ", size_in_words(c, part, gpus_of(part)));
    buffer_format(&text, ", %s", plan->limit_seconds ? time_in_words(c, plan->limit_seconds) : "no time limit");
    if (gpu_hours > 0)
        buffer_format(&text, ", %s%s", hours_in_words(c, gpu_hours), plan->needs.array_tasks ? " in all" : "");
    return text.data;
}

static const char *memory_in_words(struct ctx *c, const json_t *options)
{
    static const char *const forms[][2] = {{"mem", "node"}, {"mem-per-cpu", "CPU"}, {"mem-per-gpu", "GPU"}};

    for (size_t i = 0; i < COUNT(forms); i++) {
        int64_t mib = j_int(options, forms[i][0]);

        if (j_get(options, forms[i][0]))
            return mib ? text_format(c, "%s per %s", size_format_binary(c, mib << 20), forms[i][1])
                       : "All of each node's";
    }
    return "The cluster's default";
}

static const char *start_in_words(struct ctx *c, const json_t *options, const char *delay)
{
    json_t *conditions = j_array(c);

    if (delay)
        j_push(conditions, delay);

    if (j_get(options, "hold"))
        j_push(conditions, "you release it");
    if (j_get(options, "begin"))
        j_push(conditions, text_format(c, "the time is %s", j_text(options, "begin")));
    if (j_get(options, "dependency"))
        j_push(conditions, text_format(c, "its dependency %s is met", j_text(options, "dependency")));
    return json_array_size(conditions) ? text_format(c, "Once %s", j_join(c, conditions, " and "))
                                       : "As soon as there is room";
}

json_t *plan_describe(struct ctx *c, const struct plan *plan)
{
    const struct sbatch_needs *needs = &plan->needs;
    int64_t gpus = 0, nodes = 0, cpus = 0;

    const struct plan *part = plan;
    do {
        gpus += gpus_of(part);
        nodes += part->needs.nodes;
        cpus += part->cpus ? part->cpus : part->needs.cpus;
    } while ((part = part->next));

    double gpu_hours = (double)gpus * (double)MAX(needs->array_tasks, 1) * (double)plan->limit_seconds / HOUR;
    const char *folder = sbatch_path(c, &plan->job, &plan->shell, "chdir");
    const char *output = sbatch_path(c, &plan->job, &plan->shell, "output");

    if (!output)
        output = text_format(c, "%s/slurm-%s.out", folder, needs->array_tasks ? "%A_%a" : "%j");
    return OBJECT(c, {"summary", J(summary(c, plan, gpu_hours))},
                  {"name", J(j_text(sbatch_request_job(plan->request), "name"))}, {"group", J(plan->group)},
                  {"partition", J(plan->partition)}, {"node_count", J(nodes)}, {"cpus", J(cpus)},
                  {"is_tested", J(plan->is_tested)}, {"gpus", J(gpus)}, {"gpu_hours", J(gpu_hours)},
                  {"array_tasks", J(needs->array_tasks)},
                  {"limit_seconds", plan->limit_seconds ? J(plan->limit_seconds) : json_null()},
                  {"memory", J(memory_in_words(c, plan->job.options))},
                  {"starts", J(start_in_words(c, plan->job.options, plan->delay))}, {"folder", J(folder)},
                  {"output_path", J(output)}, {"has_setup", J(plan->has_setup)}, {"request", J(plan->request)},
                  {"warnings", J(plan->job.warnings)});
}
