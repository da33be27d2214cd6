#include "server/core/mirror/nodes.h"

#include "db/db.h"

struct cluster_nodes cluster_nodes_of(struct ctx *c, const json_t *items)
{
    struct cluster_nodes nodes = {NEW(c, struct cluster_node, json_array_size(items) + 1), json_array_size(items)};
    json_t *item, *gpus;
    size_t i, j;

    json_array_foreach (items, i, item) {
        struct cluster_node *node = &nodes.items[i];

        *node = (struct cluster_node){
            .name = j_text(item, "name"),
            .state = j_text(item, "state"),
            .reason = j_text(item, "reason"),
            .is_available = j_bool(item, "is_available"),
            .cpus = j_int(item, "cpus"),
            .cpus_used = j_int(item, "cpus_used"),
            .memory_bytes = j_int(item, "memory_bytes"),
            .memory_used_bytes = j_int(item, "memory_used_bytes"),
            .flags = j_get(item, "flags"),
            .features = j_get(item, "features"),
            .partitions = j_get(item, "partitions"),
            .gpus.count = json_array_size(j_get(item, "gpus")),
        };
        node->gpus.items = NEW(c, struct node_gpus, node->gpus.count + 1);
        json_array_foreach (j_get(item, "gpus"), j, gpus)
            node->gpus.items[j] =
                (struct node_gpus){or_empty(j_text(gpus, "type")), j_int(gpus, "total"), j_int(gpus, "used")};
    }
    return nodes;
}

struct cluster_partitions cluster_partitions_of(struct ctx *c, const json_t *items)
{
    struct cluster_partitions partitions = {NEW(c, struct cluster_partition, json_array_size(items) + 1),
                                            json_array_size(items)};
    json_t *item;
    size_t i;

    json_array_foreach (items, i, item)
        partitions.items[i] = (struct cluster_partition){
            .name = j_text(item, "name"),
            .state = j_text(item, "state"),
            .hostlist = j_text(item, "nodes"),
            .qos = j_text(item, "qos"),
            .is_default = j_bool(item, "is_default"),
            .node_count = j_int(item, "node_count"),
            .max_seconds = j_int(item, "max_seconds"),
            .default_seconds = j_int(item, "default_seconds"),
            .min_nodes = j_int(item, "min_nodes"),
            .max_nodes = j_int(item, "max_nodes"),
            .max_cpus_per_node = j_int(item, "max_cpus_per_node"),
            .max_memory_per_node_bytes = j_int(item, "max_memory_per_node_bytes"),
        };
    return partitions;
}

bool cluster_nodes(struct ctx *c, const char *named, struct cluster_nodes *nodes)
{
    json_t *items;

    if (!db_column(c,
                   "SELECT json_set(node_json, '$.partitions', json((SELECT json_group_array(value)"
                   " FROM json_each(node_json, '$.partitions') WHERE value IN seen_partition))) AS node_json"
                   " FROM seen_node ORDER BY position",
                   IN(named), &items))
        return false;
    *nodes = cluster_nodes_of(c, items);
    return true;
}

bool cluster_partitions(struct ctx *c, const char *named, struct cluster_partitions *partitions)
{
    json_t *items;

    if (!db_column(c, "SELECT partition_json FROM mirror.partition WHERE name IN seen_partition ORDER BY rowid",
                   IN(named), &items))
        return false;
    *partitions = cluster_partitions_of(c, items);
    return true;
}

int64_t node_gpu_count(const struct cluster_node *node, const char *type)
{
    int64_t count = 0;

    EACH (gpus, node->gpus)
        count += !*type || text_equal(gpus->type, type) ? gpus->total : 0;
    return count;
}

const struct cluster_partition *default_partition(struct cluster_partitions partitions)
{
    EACH (partition, partitions)
        if (partition->is_default)
            return partition;
    return NULL;
}

bool cluster_gpus(struct ctx *c, const char *partition, struct gpu_counts *types)
{
    static const struct db_field fields[] = {
        FIELD(struct gpu_count, type),
        FIELD(struct gpu_count, total),
        FIELD(struct gpu_count, used),
        FIELD(struct gpu_count, free),
        FIELD(struct gpu_count, unavailable),
        FIELD(struct gpu_count, asleep),
        {0},
    };

    return db_structs(c,
                      "SELECT type, sum(total) AS total, sum(total - idle) AS used, sum(idle * is_available) AS free,"
                      " sum(idle * NOT is_available) AS unavailable, sum(idle * is_asleep) AS asleep"
                      " FROM (SELECT gpu.value ->> 'type' AS type, gpu.value ->> 'total' AS total,"
                      " max((gpu.value ->> 'total') - (gpu.value ->> 'used'), 0) AS idle,"
                      " node_json ->> 'is_available' AS is_available,"
                      " node_json ->> 'state' = 'POWERED_DOWN' AS is_asleep FROM seen_node, json_each(node_json,"
                      " '$.gpus') AS gpu WHERE :named = '' OR :named IN (SELECT value FROM json_each(node_json,"
                      " '$.partitions'))) GROUP BY type ORDER BY type",
                      IN(NAMED(named, partition)), fields, types);
}

bool cluster_reservations(struct ctx *c, struct reservations *reservations)
{
    static const struct db_field fields[] = {
        FIELD(struct reservation, name),          FIELD(struct reservation, hostlist),
        FIELD(struct reservation, node_count),    FIELD(struct reservation, starts_at),
        FIELD(struct reservation, ends_at),       FIELD(struct reservation, is_maintenance),
        FIELD(struct reservation, has_all_nodes), {0},
    };

    return db_structs(c,
                      "SELECT iif(:admin OR is_maintenance, name, NULL) AS name, nodes AS hostlist, node_count,"
                      " starts_at, ends_at, is_maintenance, has_all_nodes FROM mirror.reservation WHERE ends_at > :now"
                      " ORDER BY starts_at",
                      IN(), fields, reservations);
}
