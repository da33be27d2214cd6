/* The map of GPUs and the timeline of reservations. Of other groups' jobs they tell only that a GPU is in use. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/nodes.h"

/* Puts in r->view what the templates cluster/map and cluster/timeline need. */
MUST_USE bool draw_pictures(struct ctx *c, struct request *r, struct cluster_nodes nodes, json_t *plain_map,
                            struct reservations reservations);
/* Its `plain_map`: the nodes, with none of their GPUs the viewer's. */
json_t *draw_map(struct ctx *c, struct cluster_nodes nodes);
