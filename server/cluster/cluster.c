#include "server/cluster/cluster.h"

#include "db/db.h"

bool cluster_nodes(struct ctx *c, json_t **nodes)
{
    return db_column(c, "SELECT node_json FROM mirror.node ORDER BY rowid", IN(), nodes);
}

bool cluster_partitions(struct ctx *c, json_t **partitions)
{
    return db_column(c, "SELECT partition_json FROM mirror.partition ORDER BY rowid", IN(), partitions);
}

bool cluster_gpus(struct ctx *c, const char *partition, json_t **types)
{
    return db_rows(c,
                   "SELECT type, sum(total) AS total, sum(total - idle) AS used, sum(idle * is_available) AS free,"
                   " sum(idle * NOT is_available) AS unavailable, sum(idle * is_asleep) AS asleep FROM ("
                   " SELECT gpu.value ->> 'type' AS type, gpu.value ->> 'total' AS total,"
                   " max((gpu.value ->> 'total') - (gpu.value ->> 'used'), 0) AS idle,"
                   " node_json ->> 'is_available' AS is_available, node_json ->> 'state' = 'POWERED_DOWN' AS is_asleep"
                   " FROM mirror.node, json_each(node_json, '$.gpus') AS gpu WHERE :partition = ''"
                   " OR :partition IN (SELECT value FROM json_each(node_json, '$.partitions'))"
                   ") GROUP BY type ORDER BY type",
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
