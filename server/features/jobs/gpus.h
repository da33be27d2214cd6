/* "GPU use now": nvidia-smi, run as a step of the job. */
#pragma once

#include "server/core/http/route.h"

route_handler show_gpus;
