#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"

route_handler show_usage, export_usage, show_efficiency, export_efficiency, show_queue, cancel_in_queue,
    show_cluster_history;

/* The panel of a job's page, which the template usage/job shows: what the run used, and any GPUs that it leaves idle.
 */
MUST_USE bool show_job_efficiency(struct ctx *c, struct request *r, const struct job *job, json_t *value);
