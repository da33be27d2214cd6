/* Compares what a job needs with the nodes that there are, to say why Slurm would refuse it or never start it. */
#include "base/clock.h"
#include "base/size.h"
#include "server/cluster/cluster.h"
#include "server/submit/plan.h"
#include "slurm/hostlist.h"

#include <strings.h>
#include <sys/param.h>

#define refuse(c, fit, option, format, ...)                                                                            \
    fail_field(c, "script", "%s " format, sbatch_cite(c, &(fit)->plan->job, option), __VA_ARGS__)

/* The nodes that are still in question. */
struct fit {
    struct plan *plan;
    const char *place; /* "the partition compute" */
    json_t *nodes;
};

enum resource { GPUS, CPUS, MEMORY };

static const json_t *named(const json_t *items, const char *name)
{
    json_t *item;
    size_t i;

    json_array_foreach (items, i, item)
        if (name ? text_equal(j_text(item, "name"), name) : j_bool(item, "is_default"))
            return item;
    return NULL;
}

/* The texts in the `list` of every item, or those under `key` in its objects, each once. */
static json_t *distinct(struct ctx *c, const json_t *items, const char *list, const char *key)
{
    json_t *found = j_array(c), *item, *inner;
    size_t i, j;

    json_array_foreach (items, i, item) {
        json_array_foreach (j_get(item, list), j, inner) {
            const char *text = key ? j_text(inner, key) : json_string_value(inner);

            if (!text_is_empty(text) && !j_includes(found, text))
                j_push(found, text);
        }
    }
    return found;
}

static json_t *names_of(struct ctx *c, const json_t *items)
{
    json_t *names = j_array(c), *item;
    size_t i;

    json_array_foreach (items, i, item)
        j_push(names, j_text(item, "name"));
    return names;
}

static const char *listed(struct ctx *c, const json_t *names)
{
    return json_array_size(names) ? j_join(c, names, ", ") : "none";
}

static int64_t capacity(const json_t *node, enum resource resource, const char *gpu_type)
{
    int64_t gpus = 0;
    json_t *each;
    size_t i;

    if (resource != GPUS)
        return resource == CPUS ? j_int(node, "cpus") : j_int(node, "memory_bytes") >> 20;
    json_array_foreach (j_get(node, "gpus"), i, each)
        if (!*gpu_type || text_equal(j_text(each, "type"), gpu_type))
            gpus += j_int(each, "total");
    return gpus;
}

static const char *amount(struct ctx *c, enum resource resource, int64_t count)
{
    if (resource == MEMORY)
        return size_format_binary(c, count << 20);
    return text_format(c, "%" PRId64 " %s%s", count, resource == GPUS ? "GPU" : "CPU", count == 1 ? "" : "s");
}

/* Judges a&b and a|b. Anything more is left to Slurm. */
static bool has_features(struct ctx *c, const json_t *node, const char *constraint)
{
    bool needs_all = !strchr(constraint, '|');

    if (!*constraint || strpbrk(constraint, "[(*,!") || (!needs_all && strchr(constraint, '&')))
        return true;
    for (char **feature = text_split(c, constraint, needs_all ? '&' : '|'); *feature; feature++)
        if (j_includes(j_get(node, "features"), *feature) != needs_all)
            return !needs_all;
    return needs_all;
}

static bool keep_chosen(struct ctx *c, struct fit *fit)
{
    const json_t *options = fit->plan->job.options;
    const char *constraint = or_empty(j_text(options, "constraint"));
    json_t *required = hostlist_expand(c, or_empty(j_text(options, "nodelist"))), *kept = j_array(c), *node;
    json_t *excluded = hostlist_expand(c, or_empty(j_text(options, "exclude")));
    size_t i;

    json_array_foreach (required, i, node)
        if (!named(fit->nodes, json_string_value(node)))
            return refuse(c, fit, "nodelist", "names %s, which is not in %s.", json_string_value(node), fit->place);
    json_array_foreach (fit->nodes, i, node)
        if (has_features(c, node, constraint))
            j_push(kept, node);
    if (!json_array_size(kept))
        return refuse(c, fit, "constraint", "asks for %s, which no node in %s has. Their features are: %s.", constraint,
                      fit->place, listed(c, distinct(c, fit->nodes, "features", NULL)));
    for (i = json_array_size(kept); i--;)
        if (j_includes(excluded, j_text(json_array_get(kept, i), "name")))
            json_array_remove(kept, i);
    fit->nodes = kept;
    return json_array_size(kept) || refuse(c, fit, "exclude", "leaves no node in %s.", fit->place);
}

static bool keep_able(struct ctx *c, struct fit *fit, enum resource resource, const char *option, int64_t per_node,
                      int64_t in_all)
{
    const struct sbatch_needs *needs = &fit->plan->needs;
    json_t *kept = j_array(c), *node;
    int64_t largest = 0, total = 0;
    size_t i;

    per_node = MAX(per_node, in_all > 0);
    json_array_foreach (fit->nodes, i, node) {
        int64_t has = capacity(node, resource, needs->gpu_type);

        largest = MAX(largest, has);
        if (has >= per_node) {
            total += has;
            j_push(kept, node);
        }
    }
    if (resource == GPUS && per_node && !largest)
        return refuse(c, fit, option, "asks for %s%sGPUs, which no node in %s has. Their types of GPU are: %s.",
                      needs->gpu_type, *needs->gpu_type ? " " : "", fit->place,
                      listed(c, distinct(c, fit->nodes, "gpus", "type")));
    per_node = MAX(per_node, needs->most_nodes ? howmany(in_all, needs->most_nodes) : 0);
    if (per_node > largest)
        return refuse(c, fit, option, "needs %s on one node, but no node in %s has more than %s.",
                      amount(c, resource, per_node), fit->place, amount(c, resource, largest));
    fit->nodes = kept;
    return in_all <= total || (int64_t)json_array_size(kept) < needs->nodes
        || refuse(c, fit, option, "needs %s, but %s has %s in all.", amount(c, resource, in_all), fit->place,
                  amount(c, resource, total));
}

/* A QOS or a reservation can lift a partition's limits, and --time-min lets Slurm shorten the job. */
static bool check_limits(struct ctx *c, const struct fit *fit, const json_t *partition)
{
    const json_t *options = fit->plan->job.options;
    int64_t most_seconds = j_int(partition, "max_seconds"), most_nodes = j_int(partition, "max_nodes");
    int64_t minutes = j_int(options, j_get(options, "time-min") ? "time-min" : "time");

    if (j_get(options, "qos") || j_get(options, "reservation") || !text_is_empty(j_text(partition, "qos")))
        return true;
    if (most_seconds && j_get(options, "time") && (!minutes || minutes * MINUTE > most_seconds))
        return refuse(c, fit, "time", "asks for %s, but %s allows at most %s.",
                      minutes ? clock_duration(c, minutes * MINUTE) : "no limit", fit->place,
                      clock_duration(c, most_seconds));
    return !most_nodes || fit->plan->needs.nodes <= most_nodes
        || refuse(c, fit, fit->plan->needs.node_option,
                  "needs %" PRId64 " nodes, but %s allows a job at most %" PRId64 ".", fit->plan->needs.nodes,
                  fit->place, most_nodes);
}

static void note_findings(struct ctx *c, const struct fit *fit, const json_t *partition)
{
    struct plan *plan = fit->plan;
    json_t *types = distinct(c, fit->nodes, "gpus", "type"), *node;
    int64_t default_seconds = j_int(partition, "default_seconds");
    size_t i;

    plan->partition = j_text(partition, "name");
    plan->nodes = names_of(c, fit->nodes);
    if (!*plan->gpu_type && json_array_size(types) == 1)
        plan->gpu_type = json_string_value(json_array_get(types, 0));
    if (!j_get(plan->job.options, "time"))
        plan->limit_seconds = default_seconds ? default_seconds : j_int(partition, "max_seconds");
    if (!text_equal(j_text(plan->job.options, "exclusive"), "exclusive"))
        return;
    plan->whole_node_gpus = INT64_MAX;
    json_array_foreach (fit->nodes, i, node)
        plan->whole_node_gpus = MIN(plan->whole_node_gpus, capacity(node, GPUS, ""));
}

/* `partition` is NULL if the default is not known; then any node may do. */
static bool fit_partition(struct ctx *c, struct plan *plan, const json_t *partition, const json_t *nodes)
{
    const char *name = j_text(partition, "name");
    struct fit fit = {plan, name ? text_format(c, "the partition %s", name) : "the cluster", j_array(c)};
    const struct sbatch_needs *needs = &plan->needs;
    json_t *node;
    size_t i;

    json_array_foreach (nodes, i, node)
        if (!name || j_includes(j_get(node, "partitions"), name))
            j_push(fit.nodes, node);
    if (!json_array_size(fit.nodes)) /* dynamic nodes may yet join it */
        return true;
    if (!keep_chosen(c, &fit) || !keep_able(c, &fit, GPUS, needs->gpu_option, needs->gpus_per_node, needs->gpus)
        || !keep_able(c, &fit, CPUS, needs->cpu_option, needs->cpus_per_node, needs->cpus)
        || !keep_able(c, &fit, MEMORY, needs->memory_option, needs->memory_mib_per_node, needs->memory_mib))
        return false;
    if ((int64_t)json_array_size(fit.nodes) < needs->nodes)
        return refuse(c, &fit, needs->node_option,
                      "needs %" PRId64 " nodes, but %s has only %zu that could run this job.", needs->nodes, fit.place,
                      json_array_size(fit.nodes));
    if (!check_limits(c, &fit, partition))
        return false;
    note_findings(c, &fit, partition);
    return true;
}

bool plan_fit(struct ctx *c, struct plan *plan)
{
    const char *asked = j_text(plan->job.options, "partition");
    json_t *nodes, *partitions;

    plan->partition = asked;
    plan->gpu_type = plan->needs.gpu_type;
    plan->limit_seconds = j_int(plan->job.options, "time") * MINUTE;
    if (!cluster_nodes(c, or_empty(asked), &nodes) || !cluster_partitions(c, or_empty(asked), &partitions))
        return false;
    if (!asked) /* a reservation brings its own partition */
        return fit_partition(c, plan, j_get(plan->job.options, "reservation") ? NULL : named(partitions, NULL), nodes);

    char **names = text_split(c, asked, ',');
    for (char **name = names; *name && json_array_size(partitions); name++)
        if (!named(partitions, *name))
            return fail_field(c, "script", "%s names %.60s, but the partitions are: %s.",
                              sbatch_cite(c, &plan->job, "partition"), *name, listed(c, names_of(c, partitions)));
    while (!fit_partition(c, plan, named(partitions, *names), nodes)) {
        if (!*++names)
            return false;
        recover(c);
    }
    return true;
}

static json_t *choices(struct ctx *c, const json_t *names, const char *chosen)
{
    json_t *list = j_array(c), *name;
    size_t i;

    json_array_foreach (names, i, name)
        j_push(list, OBJECT(c, {"name", J(name)}, {"is_chosen", J(text_equal(json_string_value(name), chosen))}));
    return list;
}

bool plan_offer(struct ctx *c, const char *partition, const char *gpu_type, json_t *view)
{
    json_t *nodes, *partitions;

    if (!cluster_nodes(c, "", &nodes) || !cluster_partitions(c, "", &partitions))
        return false;
    j_set(view, "partitions", choices(c, names_of(c, partitions), partition));
    j_set(view, "gpu_types", choices(c, distinct(c, nodes, "gpus", "type"), gpu_type));
    return true;
}
