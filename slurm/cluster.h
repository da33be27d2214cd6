/* Nodes, partitions and reservations. Each reader takes one item of a reply, of any API version. */
#pragma once

#include "slurm/rest.h"

/* name; state (one word: IDLE, MIXED, ALLOCATED, DRAINING, DRAINED, DOWN, POWERED_DOWN...); flags[] (all of Slurm's
 * words); reason; is_available (it takes new jobs, perhaps after powering up); cpus, cpus_used; memory_bytes,
 * memory_used_bytes; features[]; partitions[]; gpus[] of type, total and used. */
json_t *slurm_read_node(struct ctx *c, const json_t *item);
/* name; state; is_default; nodes (a hostlist); node_count; and, each 0 if there is none: max_seconds, default_seconds,
 * min_nodes, max_nodes, max_cpus_per_node, max_memory_per_node_bytes; allowed_accounts[] (empty: all);
 * denied_accounts[]; qos. */
json_t *slurm_read_partition(struct ctx *c, const json_t *item);
/* name; nodes (a hostlist); node_count; is_maintenance; has_all_nodes; starts_at and ends_at, in seconds. */
json_t *slurm_read_reservation(struct ctx *c, const json_t *item);

/* v0.0.40 to v0.0.44 do not say which partition is the default, so this asks sinfo. "" if none is. */
MUST_USE bool slurm_default_partition(struct ctx *c, const struct slurm *slurm, const char **name);
