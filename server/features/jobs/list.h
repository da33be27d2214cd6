#pragma once

#include "server/core/http/route.h"

route_handler list_jobs;
