/* The map of GPUs and the timeline of reservations. Of other groups' jobs they tell only that a GPU is in use. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/nodes.h"

/* Puts in r->view what the templates cluster/map and cluster/timeline need. */
MUST_USE bool draw_pictures(struct ctx *c, struct request *r, struct cluster_nodes nodes,
                            struct reservations reservations);
