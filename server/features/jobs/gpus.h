/* "GPU use now": nvidia-smi, run as a step of the job. */
#pragma once

#include "server/core/http/route.h"

route_handler show_gpus;

/* The GPUs in what the step printed, by node. Lines that tell of a failure are added to `problems`. */
json_t *gpus_read(struct ctx *c, const char *said, bool has_succeeded, json_t *problems);
