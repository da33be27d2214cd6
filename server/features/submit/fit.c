/* Compares what a job needs with the nodes that there are, to say why Slurm would refuse it or never start it. */
#include "server/features/submit/plan.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/size.h"

#include <strings.h>
#include <sys/param.h>

#define refuse(c, fit, option, format, ...)                                                                            \
    fail_field(c, "script", "%s " format, sbatch_cite(c, &(fit)->plan->job, option), __VA_ARGS__)

/* The nodes that are still in question. */
struct fit {
    struct plan *plan;
    const char *place; /* "the partition compute" */
    struct cluster_nodes nodes;
};

enum resource { GPUS, CPUS, MEMORY };

static const struct cluster_partition *partition_named(struct cluster_partitions partitions, const char *name)
{
    EACH (partition, partitions)
        if (text_equal(partition->name, name))
            return partition;
    return NULL;
}

static json_t *partition_names(struct ctx *c, struct cluster_partitions partitions)
{
    json_t *names = j_array(c);

    EACH (partition, partitions)
        j_push(names, partition->name);
    return names;
}

static json_t *node_names(struct ctx *c, struct cluster_nodes nodes)
{
    json_t *names = j_array(c);

    EACH (node, nodes)
        j_push(names, node->name);
    return names;
}

static void add_once(json_t *words, const char *word)
{
    if (!text_is_empty(word) && !j_includes(words, word))
        j_push(words, word);
}

static json_t *gpu_types_of(struct ctx *c, struct cluster_nodes nodes)
{
    json_t *types = j_array(c);

    EACH (node, nodes)
        EACH (gpus, node->gpus)
            add_once(types, gpus->type);
    return types;
}

static json_t *features_of(struct ctx *c, struct cluster_nodes nodes)
{
    json_t *found = j_array(c), *feature;
    size_t i;

    EACH (node, nodes)
        json_array_foreach (node->features, i, feature)
            add_once(found, json_string_value(feature));
    return found;
}

/* An empty list, with room for all of these. */
static struct cluster_nodes none_of(struct ctx *c, struct cluster_nodes nodes)
{
    return (struct cluster_nodes){NEW(c, struct cluster_node, nodes.count + 1)};
}

static const char *listed(struct ctx *c, const json_t *names)
{
    return json_array_size(names) ? j_join(c, names, ", ") : "none";
}

static int64_t capacity(const struct cluster_node *node, enum resource resource, const char *gpu_type)
{
    if (resource == GPUS)
        return node_gpu_count(node, gpu_type);
    return resource == CPUS ? node->cpus : node->memory_bytes >> 20;
}

static const char *amount(struct ctx *c, enum resource resource, int64_t count)
{
    if (resource == MEMORY)
        return size_format_binary(c, count << 20);
    return text_format(c, "%" PRId64 " %s%s", count, resource == GPUS ? "GPU" : "CPU", count == 1 ? "" : "s");
}

/* Judges a&b and a|b. Anything more is left to Slurm. */
static bool has_features(struct ctx *c, const struct cluster_node *node, const char *constraint)
{
    bool needs_all = !strchr(constraint, '|');

    if (!*constraint || strpbrk(constraint, "[(*,!") || (!needs_all && strchr(constraint, '&')))
        return true;
    for (char **feature = text_split(c, constraint, needs_all ? '&' : '|'); *feature; feature++)
        if (j_includes(node->features, *feature) != needs_all)
            return !needs_all;
    return needs_all;
}

static bool keep_chosen(struct ctx *c, struct fit *fit)
{
    const json_t *options = fit->plan->job.options;
    const char *constraint = or_empty(j_text(options, "constraint"));
    json_t *required = hostlist_expand(c, or_empty(j_text(options, "nodelist"))), *name;
    json_t *excluded = hostlist_expand(c, or_empty(j_text(options, "exclude"))), *present = node_names(c, fit->nodes);
    struct cluster_nodes kept = none_of(c, fit->nodes);
    bool has_match = false;
    size_t i;

    json_array_foreach (required, i, name)
        if (!j_includes(present, json_string_value(name)))
            return refuse(c, fit, "nodelist", "names %s, which is not in %s.", json_string_value(name), fit->place);
    EACH (node, fit->nodes) {
        if (!has_features(c, node, constraint))
            continue;
        has_match = true;
        if (!j_includes(excluded, node->name))
            kept.items[kept.count++] = *node;
    }
    if (!has_match)
        return refuse(c, fit, "constraint", "asks for %s, which no node in %s has. Their features are: %s.", constraint,
                      fit->place, listed(c, features_of(c, fit->nodes)));
    fit->nodes = kept;
    return kept.count || refuse(c, fit, "exclude", "leaves no node in %s.", fit->place);
}

static bool keep_able(struct ctx *c, struct fit *fit, enum resource resource, const char *option, int64_t per_node,
                      int64_t in_all)
{
    const struct sbatch_needs *needs = &fit->plan->needs;
    struct cluster_nodes kept = none_of(c, fit->nodes);
    int64_t largest = 0, total = 0;

    per_node = MAX(per_node, in_all > 0);
    EACH (node, fit->nodes) {
        int64_t has = capacity(node, resource, needs->gpu_type);

        largest = MAX(largest, has);
        if (has >= per_node) {
            total += has;
            kept.items[kept.count++] = *node;
        }
    }
    if (resource == GPUS && per_node && !largest)
        return refuse(c, fit, option, "asks for %s%sGPUs, which no node in %s has. Their types of GPU are: %s.",
                      needs->gpu_type, *needs->gpu_type ? " " : "", fit->place, listed(c, gpu_types_of(c, fit->nodes)));
    per_node = MAX(per_node, needs->most_nodes ? howmany(in_all, needs->most_nodes) : 0);
    if (per_node > largest)
        return refuse(c, fit, option, "needs %s on one node, but no node in %s has more than %s.",
                      amount(c, resource, per_node), fit->place, amount(c, resource, largest));
    fit->nodes = kept;
    return in_all <= total || (int64_t)kept.count < needs->nodes
        || refuse(c, fit, option, "needs %s, but %s has %s in all.", amount(c, resource, in_all), fit->place,
                  amount(c, resource, total));
}

/* A QOS or a reservation can lift a partition's limits, and --time-min lets Slurm shorten the job. */
static bool check_limits(struct ctx *c, const struct fit *fit, const struct cluster_partition *partition)
{
    const json_t *options = fit->plan->job.options;
    int64_t most_seconds = partition->max_seconds, most_nodes = partition->max_nodes;
    int64_t minutes = j_int(options, j_get(options, "time-min") ? "time-min" : "time");

    if (j_get(options, "qos") || j_get(options, "reservation") || !text_is_empty(partition->qos))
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

static void note_findings(struct ctx *c, const struct fit *fit, const struct cluster_partition *partition)
{
    struct plan *plan = fit->plan;
    json_t *types = gpu_types_of(c, fit->nodes);

    plan->partition = partition->name;
    plan->nodes = node_names(c, fit->nodes);
    if (!*plan->gpu_type && json_array_size(types) == 1)
        plan->gpu_type = json_string_value(json_array_get(types, 0));
    if (!j_get(plan->job.options, "time"))
        plan->limit_seconds = partition->default_seconds ? partition->default_seconds : partition->max_seconds;
    if (!text_equal(j_text(plan->job.options, "exclusive"), "exclusive"))
        return;
    plan->whole_node_gpus = INT64_MAX;
    EACH (node, fit->nodes)
        plan->whole_node_gpus = MIN(plan->whole_node_gpus, capacity(node, GPUS, ""));
}

/* `partition` is NULL if the default is not known; then any node may do. */
static bool fit_partition(struct ctx *c, struct plan *plan, const struct cluster_partition *partition,
                          struct cluster_nodes nodes)
{
    static const struct cluster_partition any;

    partition = partition ? partition : &any;

    const char *name = partition->name;
    struct fit fit = {plan, name ? text_format(c, "the partition %s", name) : "the cluster", none_of(c, nodes)};
    const struct sbatch_needs *needs = &plan->needs;
    EACH (node, nodes)
        if (!name || j_includes(node->partitions, name))
            fit.nodes.items[fit.nodes.count++] = *node;
    if (!fit.nodes.count) /* dynamic nodes may yet join it */
        return true;
    if (!keep_chosen(c, &fit) || !keep_able(c, &fit, GPUS, needs->gpu_option, needs->gpus_per_node, needs->gpus)
        || !keep_able(c, &fit, CPUS, needs->cpu_option, needs->cpus_per_node, needs->cpus)
        || !keep_able(c, &fit, MEMORY, needs->memory_option, needs->memory_mib_per_node, needs->memory_mib))
        return false;
    if ((int64_t)fit.nodes.count < needs->nodes)
        return refuse(c, &fit, needs->node_option,
                      "needs %" PRId64 " nodes, but %s has only %zu that could run this job.", needs->nodes, fit.place,
                      fit.nodes.count);
    if (!check_limits(c, &fit, partition))
        return false;
    note_findings(c, &fit, partition);
    return true;
}

json_t *plan_gpu_types(struct ctx *c, struct cluster_nodes nodes)
{
    return gpu_types_of(c, nodes);
}

static bool fit_component(struct ctx *c, struct plan *plan)
{
    const char *asked = j_text(plan->job.options, "partition");
    struct cluster_partitions partitions;
    struct cluster_nodes nodes;

    plan->partition = asked;
    plan->gpu_type = plan->needs.gpu_type;
    plan->limit_seconds = j_int(plan->job.options, "time") * MINUTE;
    if (!cluster_nodes(c, or_empty(asked), &nodes) || !cluster_partitions(c, or_empty(asked), &partitions))
        return false;
    if (!asked) /* a reservation brings its own partition */
        return fit_partition(c, plan, j_get(plan->job.options, "reservation") ? NULL : default_partition(partitions),
                             nodes);

    char **names = text_split(c, asked, ',');
    for (char **name = names; *name && partitions.count; name++)
        if (!partition_named(partitions, *name))
            return fail_field(c, "script", "%s names %.60s, but the partitions are: %s.",
                              sbatch_cite(c, &plan->job, "partition"), *name,
                              listed(c, partition_names(c, partitions)));
    while (!fit_partition(c, plan, partition_named(partitions, *names), nodes)) {
        if (!*++names)
            return false;
        recover(c);
    }
    return true;
}

bool plan_fit(struct ctx *c, struct plan *plan)
{
    struct plan *last = plan;

    for (const struct sbatch_job *job = plan->job.next; job; job = job->next) {
        last = last->next = NEW(c, struct plan, 1);
        *last = (struct plan){.job = *job, .needs = sbatch_needs(c, job), .gpu_type = ""};
    }
    for (struct plan *component = plan; component; component = component->next)
        if (!fit_component(c, component))
            return false;
    return true;
}
