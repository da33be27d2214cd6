/* What the Cluster page has for everyone who sees the same partitions. It is shared: do not change it. */
#pragma once

#include "server/core/mirror/nodes.h"

struct overview {
    struct cluster_nodes nodes;
    json_t *gpus, *partitions, *described_nodes; /* as the API has them */
    json_t *map;                                 /* for someone whose groups hold no GPU */
};

MUST_USE bool cluster_overview(struct ctx *c, struct overview *overview);
