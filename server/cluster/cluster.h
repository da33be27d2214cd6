/* The cluster's nodes, partitions and GPUs, from the mirror. None of these calls Slurm. Each list is empty until the
 * portal has first reached the cluster. */
#pragma once

#include "base/json.h"

/* Each item is as slurm_read_node and slurm_read_partition describe it, in slurm/cluster.h. A partition's
 * allowed_accounts and denied_accounts name other groups: do not show them. */
MUST_USE bool cluster_nodes(struct ctx *c, json_t **nodes);
MUST_USE bool cluster_partitions(struct ctx *c, json_t **partitions);
/* For each type of GPU in a partition, or with "" in the cluster: type, total, used, free, and unavailable (idle, but
 * on a node that takes no jobs). `asleep` counts those among the free whose node must first power up. */
MUST_USE bool cluster_gpus(struct ctx *c, const char *partition, json_t **types);
/* Those that have not ended: name, nodes, node_count, is_maintenance, is_active, starts_at, ends_at. A name may tell
 * of another group, so it is null unless it is for maintenance or the actor is an admin. */
MUST_USE bool cluster_reservations(struct ctx *c, json_t **reservations);
