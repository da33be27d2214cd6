#include "server/features/cluster/overview.h"

#include "db/changes.h"
#include "db/db.h"
#include "server/features/cluster/node.h"
#include "server/features/cluster/pictures.h"

static json_t *describe_gpus(struct ctx *c, struct cluster_nodes nodes, const char *partition)
{
    struct gpu_counts types = count_gpus(c, nodes, partition);
    json_t *value = j_array(c);

    EACH (type, types)
        j_push(value,
               OBJECT(c, {"type", J(type->type)}, {"total", J(type->total)}, {"used", J(type->used)},
                      {"free", J(type->free)}, {"unavailable", J(type->unavailable)}, {"asleep", J(type->asleep)}));
    return value;
}

static bool read_nodes(struct ctx *c, const void *sight, void **value)
{
    struct overview *overview = *value = NEW(c, struct overview, 1);
    struct cluster_partitions partitions;

    if (!cluster_nodes_in_sight(c, sight, &overview->nodes) || !cluster_partitions_in_sight(c, sight, &partitions))
        return false;
    overview->gpus = describe_gpus(c, overview->nodes, "");
    overview->map = draw_map(c, overview->nodes);
    overview->described_nodes = j_array(c);
    EACH (node, overview->nodes)
        j_push(overview->described_nodes, node_to_json(c, node));
    overview->partitions = j_array(c);
    EACH (each, partitions)
        j_push(overview->partitions,
               OBJECT(c, {"name", J(each->name)}, {"state", J(each->state)}, {"is_default", J(each->is_default)},
                      {"nodes", J(each->hostlist)}, {"qos", J(each->qos)}, {"node_count", J(each->node_count)},
                      {"max_seconds", J(each->max_seconds)}, {"default_seconds", J(each->default_seconds)},
                      {"min_nodes", J(each->min_nodes)}, {"max_nodes", J(each->max_nodes)},
                      {"max_cpus_per_node", J(each->max_cpus_per_node)},
                      {"max_memory_per_node_bytes", J(each->max_memory_per_node_bytes)},
                      {"gpus", J(describe_gpus(c, overview->nodes, each->name))}));
    return true;
}

/* By partition. A job that names several waits in each. */
static bool count_pending(struct ctx *c, const void *unused, void **value)
{
    json_t *counts = *value = j_object(c), *rows, *row;
    size_t i;

    if (!db_rows(
            c,
            "SELECT partition, sum(task_count) AS count FROM mirror.job INDEXED BY job_waiting WHERE state = 'PENDING'"
            " AND NOT is_lost GROUP BY partition",
            IN(), &rows))
        return false;
    json_array_foreach (rows, i, row)
        for (char **name = text_split(c, j_text(row, "partition"), ','); *name; name++)
            j_set(counts, *name, j_key_int(counts, *name) + j_int(row, "count"));
    return true;
}

bool cluster_overview(struct ctx *c, struct overview *overview)
{
    const struct overview *shared;
    json_t *pending, *partition;
    const char *sight;
    size_t i;

    if (!cluster_sight(c, "", &sight)
        || !db_share(c, (struct shared){CONCAT(c, "overview ", sight), read_nodes, sight}, &shared)
        || !db_share(c, (struct shared){"pending by partition", count_pending}, &pending))
        return false;
    *overview = *shared;
    overview->partitions = j_array(c);
    json_array_foreach (shared->partitions, i, partition) {
        json_t *copy = j_own(c, json_copy(partition));
        j_set(copy, "waiting_jobs", j_key_int(pending, j_text(partition, "name")));
        j_push(overview->partitions, copy);
    }
    return true;
}
