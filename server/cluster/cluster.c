#include "server/cluster/cluster.h"

#include "db/db.h"

#define SEEN                                                                                                           \
    "WITH seen AS (SELECT name FROM mirror.partition WHERE name IN " VISIBLE_PARTITIONS                                \
    " OR instr(',' || :named || ',', ',' || name || ',')) "
#define NODE_IS_SEEN                                                                                                   \
    "(:admin OR NOT json_array_length(node_json, '$.partitions') OR EXISTS (SELECT 1 FROM json_each(node_json, '$.partitions') WHERE value IN seen))"

bool cluster_nodes(struct ctx *c, const char *named, json_t **nodes)
{
    return db_column(
        c,
        SEEN
        "SELECT json_remove(json_set(node_json, '$.partitions', json((SELECT json_group_array(value) FROM json_each(node_json, '$.partitions') WHERE value IN seen))),"
        " '$.hostname', '$.shards_per_gpu') AS node_json FROM mirror.node WHERE " NODE_IS_SEEN " ORDER BY rowid",
        IN(named), nodes);
}

bool cluster_partitions(struct ctx *c, const char *named, json_t **partitions)
{
    return db_column(
        c,
        SEEN
        "SELECT json_remove(partition_json, '$.allowed_users', '$.allowed_groups', '$.is_hidden') AS partition_json FROM mirror.partition WHERE name IN seen ORDER BY rowid",
        IN(named), partitions);
}

bool cluster_gpus(struct ctx *c, const char *partition, json_t **types)
{
    return db_rows(c,
                   SEEN
                   "SELECT type, sum(total) AS total, sum(total - idle) AS used, sum(idle * is_available) AS free,"
                   " sum(idle * NOT is_available) AS unavailable, sum(idle * is_asleep) AS asleep FROM ("
                   " SELECT gpu.value ->> 'type' AS type, gpu.value ->> 'total' AS total,"
                   " max((gpu.value ->> 'total') - (gpu.value ->> 'used'), 0) AS idle,"
                   " node_json ->> 'is_available' AS is_available, node_json ->> 'state' = 'POWERED_DOWN' AS is_asleep"
                   " FROM mirror.node, json_each(node_json, '$.gpus') AS gpu WHERE iif(:named = '', " NODE_IS_SEEN
                   ", :named IN (SELECT value FROM json_each(node_json, '$.partitions')))) GROUP BY type ORDER BY type",
                   IN(partition), types);
}

bool cluster_reservations(struct ctx *c, json_t **reservations)
{
    return db_rows(c,
                   "SELECT iif(:admin OR is_maintenance, name, NULL) AS name, nodes, node_count, is_maintenance,"
                   " starts_at <= :now AS is_active, starts_at, ends_at FROM mirror.reservation WHERE ends_at > :now"
                   " ORDER BY starts_at",
                   IN(), reservations);
}
