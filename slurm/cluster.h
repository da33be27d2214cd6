/* Nodes, partitions and reservations. Each reader takes one item of a reply, of any API version. */
#pragma once

#include "slurm/rest.h"

/* name; state (one word: IDLE, MIXED, ALLOCATED, DRAINING, DRAINED, DOWN, POWERED_DOWN...); flags[] (all of Slurm's
 * words); reason; is_available (it takes new jobs, perhaps after powering up); cpus, cpus_used; memory_bytes,
 * memory_used_bytes; features[]; partitions[]; gpus[] of type, total and used; hostname;
 * shards_per_gpu. */
json_t *slurm_read_node(struct ctx *c, const json_t *item);
/* name; state; is_default; nodes (a hostlist); node_count; and, each 0 if there is none: max_seconds, default_seconds,
 * min_nodes, max_nodes, max_cpus_per_node, max_memory_per_node_bytes; allowed_accounts[] (empty: all);
 * denied_accounts[]; allowed_groups[] (likewise); is_hidden, where REST says; qos. */
json_t *slurm_read_partition(struct ctx *c, const json_t *item);
/* name; nodes (a hostlist); node_count; is_maintenance; has_all_nodes; starts_at and ends_at, in seconds. */
json_t *slurm_read_reservation(struct ctx *c, const json_t *item);

/* REST does not say which partition is the default or is hidden, so this asks scontrol. Gives, by name, is_default,
 * is_hidden and allowed_groups[] (empty: all). */
MUST_USE bool slurm_partition_access(struct ctx *c, const struct slurm *slurm, json_t **partitions);

/* account, username, partition, parent, qos[], default_qos and is_default. What it lacks is "". */
json_t *slurm_read_association(struct ctx *c, const json_t *item);

/* Drains one node, or with a NULL reason resumes it. Slurm takes this from nobody below an Administrator. */
MUST_USE bool slurm_drain_node(struct ctx *c, const struct slurm *slurm, const char *name, const char *reason);
