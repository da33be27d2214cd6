/* Node checks: a job that tests some nodes, and its results. Only admins reach any of this. */
#pragma once

#include "base/config.h"
#include "base/worker.h"

enum { MAX_CHECKED_NODES = 64 };

extern struct node_check_config {
    const char *nccl_program, *mpi, *rdma_interface;
    int64_t slow_percent;
} node_check_config;
extern const struct setting node_check_settings[];

struct check_order {
    json_t *nodes, *tests;
    const char *user; /* whose job it is to be */
    const char *group, *reservation, *once;
};

/* Sends the job. It calls Slurm. */
MUST_USE bool node_check_start(struct ctx *c, const struct check_order *order, int64_t *id);
/* The actor if they have an account on the cluster, or else the user of the last check, or "". */
MUST_USE bool node_check_usual_user(struct ctx *c, const char **user);

/* Follows the jobs, and reads the log of each when it ends. */
extern struct worker node_check_collector;
