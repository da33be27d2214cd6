/* The page that lists someone's accounts and QOS, with their limits. */
#pragma once

#include "server/core/http/route.h"

route_handler show_my_limits;
