/* The cluster's nodes, partitions, GPUs and reservations, from the mirror. None of these calls Slurm. Each list is
 * empty until the portal has first reached the cluster. slurm/cluster.h says what the values mean. */
#pragma once

#include "base/json.h"

struct node_gpus {
    const char *type; /* "" if it has none */
    int64_t total, used;
};

struct cluster_node {
    const char *name, *state, *reason;
    bool is_available;
    int64_t cpus, cpus_used, memory_bytes, memory_used_bytes;
    json_t *flags, *features, *partitions; /* lists of words */
    struct {
        ITEMS(struct node_gpus);
    } gpus;
};

/* A limit that is not set is 0. */
struct cluster_partition {
    const char *name, *state, *hostlist, *qos;
    bool is_default;
    int64_t node_count, max_seconds, default_seconds, min_nodes, max_nodes, max_cpus_per_node,
        max_memory_per_node_bytes;
};

struct cluster_nodes {
    ITEMS(struct cluster_node);
};

struct cluster_partitions {
    ITEMS(struct cluster_partition);
};

/* As in sinfo, a partition that is hidden or closed to the actor is left out, with the nodes that only it has. Those in
 * its AllowGroups see it all the same, and so does whoever has `named` it: a list with commas, or "". */
MUST_USE bool cluster_nodes(struct ctx *c, const char *named, struct cluster_nodes *nodes);
MUST_USE bool cluster_partitions(struct ctx *c, const char *named, struct cluster_partitions *partitions);
/* The same in two steps. A sight stands for the partitions that someone sees, so it can be a key for db_share.
 * The nodes are shared in that way: do not change them. */
MUST_USE bool cluster_sight(struct ctx *c, const char *named, const char **sight);
MUST_USE bool cluster_nodes_in_sight(struct ctx *c, const char *sight, struct cluster_nodes *nodes);
MUST_USE bool cluster_partitions_in_sight(struct ctx *c, const char *sight, struct cluster_partitions *partitions);
/* The same from lists of what slurm/cluster.h reads. */
struct cluster_nodes cluster_nodes_of(struct ctx *c, const json_t *items);
struct cluster_partitions cluster_partitions_of(struct ctx *c, const json_t *items);

/* With the type "" it counts them all. */
int64_t node_gpu_count(const struct cluster_node *node, const char *type);
/* NULL if there is none. */
const struct cluster_partition *default_partition(struct cluster_partitions partitions);

/* Adds a job's GPUs to `counts`, by node. `detail` is as in struct slurm_job. */
void add_gpus_by_node(struct ctx *c, json_t *counts, const char *hostlist, const char *detail);
/* The same for the actor's running jobs, and for those of the others in their groups. */
MUST_USE bool cluster_my_gpus(struct ctx *c, json_t **mine, json_t **of_my_groups);
/* A node's last changes of health, the latest first: state, reason and seen_at. */
MUST_USE bool cluster_node_history(struct ctx *c, const char *name, json_t **events);

struct gpu_count {
    const char *type;
    int64_t total, used, free;
    int64_t unavailable; /* idle, but on a node that takes no jobs */
    int64_t asleep;      /* among the free: their node must first power up */
};

struct gpu_counts {
    ITEMS(struct gpu_count);
};

/* For each type of GPU in a partition, or with "" in the cluster. */
MUST_USE bool cluster_gpus(struct ctx *c, const char *partition, struct gpu_counts *types);
struct gpu_counts count_gpus(struct ctx *c, struct cluster_nodes nodes, const char *partition);

struct reservation {
    const char *name; /* it may tell of another group, so it is NULL unless it is maintenance or the actor may use it,
                         or is an admin */
    const char *hostlist;
    int64_t node_count, starts_at, ends_at;
    bool is_maintenance, has_all_nodes;
    bool is_mine; /* the actor's jobs may use it */
};

struct reservations {
    ITEMS(struct reservation);
};

/* Those that have not ended, the earliest first. */
MUST_USE bool cluster_reservations(struct ctx *c, struct reservations *reservations);
/* As the API shows it. */
json_t *reservation_to_json(struct ctx *c, const struct reservation *reservation);
