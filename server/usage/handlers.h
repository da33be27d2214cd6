#pragma once

#include "server/http/route.h"

route_handler show_usage, export_usage, show_efficiency, export_efficiency, show_queue, cancel_in_queue,
    show_cluster_history;
