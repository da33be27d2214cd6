#include "server/core/mirror/nodes.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "db/changes.h"
#include "db/db.h"
#include "server/core/mirror/associations.h"
#include "slurm/tres.h"

#include <stdlib.h>
#include <sys/param.h>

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

/* A list in JSON; null for an admin, who also sees a node whose partitions have not been read. */
bool cluster_sight(struct ctx *c, const char *named, const char **sight)
{
    return db_one(c, "SELECT iif(:admin, 'null', json_group_array(name)) FROM seen_partition", IN(named), OUT(sight));
}

static bool read_nodes(struct ctx *c, const void *sight, void **value)
{
    struct cluster_nodes *nodes = *value = NEW(c, struct cluster_nodes, 1);
    json_t *items;

    if (!db_column(
            c,
            "WITH seen AS (SELECT value FROM json_each(:sight)) SELECT json_set(node_json, '$.partitions', json((SELECT json_group_array(value)"
            " FROM json_each(node_json, '$.partitions') WHERE :sight = 'null' OR value IN seen))) AS node_json FROM mirror.node"
            " WHERE :sight = 'null' OR NOT json_array_length(node_json, '$.partitions')"
            " OR EXISTS (SELECT 1 FROM json_each(node_json, '$.partitions') WHERE value IN seen) ORDER BY rowid",
            IN((const char *)sight), &items))
        return false;
    *nodes = cluster_nodes_of(c, items);
    return true;
}

bool cluster_nodes_in_sight(struct ctx *c, const char *sight, struct cluster_nodes *nodes)
{
    const struct cluster_nodes *shared;

    if (!db_share(c, (struct shared){CONCAT(c, "nodes ", sight), read_nodes, sight}, &shared))
        return false;
    *nodes = *shared;
    return true;
}

bool cluster_nodes(struct ctx *c, const char *named, struct cluster_nodes *nodes)
{
    const char *sight;

    if (!cluster_sight(c, named, &sight) || !cluster_nodes_in_sight(c, sight, nodes))
        return false;
    nodes->items =
        memcpy(NEW(c, struct cluster_node, nodes->count + 1), nodes->items, nodes->count * sizeof *nodes->items);
    return true;
}

bool cluster_partitions_in_sight(struct ctx *c, const char *sight, struct cluster_partitions *partitions)
{
    json_t *items;

    if (!db_column(
            c,
            "SELECT partition_json FROM mirror.partition WHERE :sight = 'null' OR name IN (SELECT value FROM json_each(:sight)) ORDER BY rowid",
            IN(sight), &items))
        return false;
    *partitions = cluster_partitions_of(c, items);
    return true;
}

bool cluster_partitions(struct ctx *c, const char *named, struct cluster_partitions *partitions)
{
    const char *sight;

    return cluster_sight(c, named, &sight) && cluster_partitions_in_sight(c, sight, partitions);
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

static int by_type(const void *first, const void *second)
{
    return strcmp(((const struct gpu_count *)first)->type, ((const struct gpu_count *)second)->type);
}

static struct gpu_count *add_type(struct ctx *c, struct gpu_counts *types, const char *type)
{
    struct gpu_count *items = NEW(c, struct gpu_count, types->count + 1);

    for (size_t i = 0; i < types->count; i++)
        items[i] = types->items[i];
    items[types->count].type = type;
    types->items = items;
    return &items[types->count++];
}

struct gpu_counts count_gpus(struct ctx *c, struct cluster_nodes nodes, const char *partition)
{
    struct gpu_counts types = {0};

    EACH (node, nodes) {
        if (*partition && !j_includes(node->partitions, partition))
            continue;
        EACH (gpus, node->gpus) {
            int64_t idle = MAX(gpus->total - gpus->used, 0);
            struct gpu_count *sum = NULL;
            EACH (type, types)
                sum = text_equal(type->type, gpus->type) ? type : sum;
            sum = sum ? sum : add_type(c, &types, gpus->type);
            sum->total += gpus->total;
            sum->used += gpus->total - idle;
            *(node->is_available ? &sum->free : &sum->unavailable) += idle;
            sum->asleep += text_equal(node->state, "POWERED_DOWN") ? idle : 0;
        }
    }
    if (types.count)
        qsort(types.items, types.count, sizeof *types.items, by_type);
    return types;
}

struct counting {
    const char *sight, *partition;
};

static bool read_gpus(struct ctx *c, const void *argument, void **value)
{
    const struct counting *counting = argument;
    struct gpu_counts *types = *value = NEW(c, struct gpu_counts, 1);
    struct cluster_nodes nodes;

    if (!cluster_nodes_in_sight(c, counting->sight, &nodes))
        return false;
    *types = count_gpus(c, nodes, counting->partition);
    return true;
}

bool cluster_gpus(struct ctx *c, const char *partition, struct gpu_counts *types)
{
    struct counting counting = {.partition = partition};
    const struct gpu_counts *shared;

    if (!cluster_sight(c, partition, &counting.sight)
        || !db_share(c, (struct shared){CONCAT(c, "gpus ", counting.sight, partition), read_gpus, &counting}, &shared))
        return false;
    *types = *shared;
    return true;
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
        int64_t count = j_key_int(counts, json_string_value(node));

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
