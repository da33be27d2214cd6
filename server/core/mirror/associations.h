/* What Slurm lets the actor use, from the mirror. */
#pragma once

#include "base/json.h"

/* Lists of names. Until the mirror has an association of theirs, the partitions are all that they see. */
struct cluster_choices {
    json_t *partitions, *qos, *reservations;
};

MUST_USE bool cluster_choices(struct ctx *c, struct cluster_choices *choices);

struct association {
    const char *account, *partition, *default_qos; /* the last two may be "" */
    json_t *qos;
    bool is_default;
};

struct associations {
    ITEMS(struct association);
};

MUST_USE bool cluster_my_associations(struct ctx *c, struct associations *associations);

struct held_limit {
    const char *reason; /* names its kind in slurm/limits.h */
    const char *holder;
    bool is_own; /* on the actor's association, not on an account's */
    int64_t amount;
};

struct held_limits {
    ITEMS(struct held_limit);
};

/* Those on the association, and on its account and all above that. */
MUST_USE bool association_limits(struct ctx *c, const struct association *association, struct held_limits *limits);
MUST_USE bool qos_limits(struct ctx *c, const char *qos, struct held_limits *limits);

/* The names of the reservations that the actor's jobs may use. */
MUST_USE bool cluster_my_reservations(struct ctx *c, json_t **names);
