#include "server/core/mirror/nodes.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "db/db.h"
#include "server/core/mirror/associations.h"
#include "slurm/tres.h"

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

    json_t *mine;

    if (!cluster_my_reservations(c, &mine)
        || !db_structs(c,
                       "SELECT name, nodes AS hostlist, node_count, starts_at, ends_at, is_maintenance, has_all_nodes"
                       " FROM mirror.reservation WHERE ends_at > :now ORDER BY starts_at",
                       IN(), fields, reservations))
        return false;
    EACH (each, *reservations) {
        each->is_mine = j_includes(mine, each->name);
        each->name = c->actor.is_admin || each->is_maintenance || each->is_mine ? each->name : NULL;
    }
    return true;
}

json_t *reservation_to_json(struct ctx *c, const struct reservation *reservation)
{
    return OBJECT(c, {"name", J(reservation->name)}, {"nodes", J(reservation->hostlist)},
                  {"node_count", J(reservation->node_count)}, {"is_maintenance", J(reservation->is_maintenance)},
                  {"is_mine", J(reservation->is_mine)}, {"is_active", J((bool)(reservation->starts_at <= clock_now()))},
                  {"starts_at", J(clock_rfc3339(c, reservation->starts_at))},
                  {"ends_at", J(clock_rfc3339(c, reservation->ends_at))});
}

void add_gpus_by_node(struct ctx *c, json_t *counts, const char *hostlist, const char *detail)
{
    json_t *nodes = hostlist_expand(c, hostlist), *node, *type;
    char **details = text_split(c, detail, ';');
    size_t i, k;

    json_array_foreach (nodes, i, node) {
        json_t *types = tres_node_gpus(c, *details ? *details++ : "", NULL);
        int64_t count = json_integer_value(json_object_get(counts, json_string_value(node)));

        json_array_foreach (types, k, type)
            count += j_int(type, "total");
        j_set(counts, json_string_value(node), count);
    }
}

bool cluster_my_gpus(struct ctx *c, json_t **mine, json_t **of_my_groups)
{
    json_t *jobs, *job;
    size_t i;

    *mine = j_object(c);
    *of_my_groups = j_object(c);
    if (!db_rows(c,
                 "SELECT nodes, gpu_detail, username IN my_cluster_name AS is_mine FROM holding_job"
                 " WHERE gpus AND (username IN my_cluster_name OR +account IN my_account)",
                 IN(), &jobs))
        return false;
    json_array_foreach (jobs, i, job)
        add_gpus_by_node(c, j_bool(job, "is_mine") ? *mine : *of_my_groups, j_text(job, "nodes"),
                         j_text(job, "gpu_detail"));
    return true;
}

bool cluster_node_history(struct ctx *c, const char *name, json_t **events)
{
    return db_rows(c, "SELECT state, reason, seen_at FROM mirror.node_event WHERE name = ? ORDER BY id DESC LIMIT 50",
                   IN(name), events);
}
