/* The cluster's nodes, partitions and GPUs, from the mirror. None of these calls Slurm. Each list is empty until the
 * portal has first reached the cluster. */
#pragma once

#include "base/json.h"

/* Each item is as slurm_read_node and slurm_read_partition describe it, in slurm/cluster.h. A partition's
 * allowed_accounts and denied_accounts name other groups: do not show them.
 *
 * As in sinfo, a partition that is hidden or closed to the actor is left out, with the nodes that only it has. Those in
 * its AllowGroups see it all the same, and so does whoever has `named` it: a list with commas, or "". */
MUST_USE bool cluster_nodes(struct ctx *c, const char *named, json_t **nodes);
MUST_USE bool cluster_partitions(struct ctx *c, const char *named, json_t **partitions);

/* SQL: the names of the partitions that the actor sees without naming them. */
#define VISIBLE_PARTITIONS                                                                                                     \
    "(SELECT name FROM mirror.partition WHERE :admin OR :me = 0 OR iif(json_array_length(partition_json, '$.allowed_groups')," \
    " (SELECT username FROM person WHERE id = :me) IN (SELECT value FROM json_each(partition_json, '$.allowed_users'))"        \
    " OR EXISTS (SELECT 1 FROM member JOIN team ON team.id = team_id WHERE person_id = :me"                                    \
    " AND team.name IN (SELECT value FROM json_each(partition_json, '$.allowed_groups'))),"                                    \
    " partition_json ->> 'is_hidden' IS NOT TRUE))"
/* For each type of GPU in a partition, or with "" in the cluster: type, total, used, free, and unavailable (idle, but
 * on a node that takes no jobs). `asleep` counts those among the free whose node must first power up. */
MUST_USE bool cluster_gpus(struct ctx *c, const char *partition, json_t **types);
/* Those that have not ended: name, nodes, node_count, is_maintenance, is_active, starts_at, ends_at. A name may tell
 * of another group, so it is null unless it is for maintenance or the actor is an admin. */
MUST_USE bool cluster_reservations(struct ctx *c, json_t **reservations);
