/* One node: its page, and draining it. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/nodes.h"

json_t *node_to_json(struct ctx *c, const struct cluster_node *node);
route_handler show_node, drain_node, resume_node;
