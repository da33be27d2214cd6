/* The limits of associations and of QOS, from the mirror. slurm/limits.h lists their kinds. */
#pragma once

#include "slurm/limits.h"

struct cluster_limit {
    const char *holder;               /* the account or the QOS */
    const char *username, *partition; /* each "" unless the limit is for one */
    int64_t amount;
};

struct cluster_limits {
    ITEMS(struct cluster_limit);
};

/* Whose job it is, and where it runs. */
struct limit_subject {
    const char *user, *account, *partition, *qos;
};

/* Those of one kind that cover such a job, in the order in which Slurm applies them: the partition's QOS before the
 * job's, and the user before their account. */
MUST_USE bool cluster_limits(struct ctx *c, const struct limit_kind *kind, struct limit_subject subject,
                             struct cluster_limits *limits);
