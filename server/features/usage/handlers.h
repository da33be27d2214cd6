#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"

route_handler show_usage, export_usage, show_efficiency, export_efficiency, show_queue, cancel_in_queue,
    show_cluster_history, show_waste, cap_member;

/* Adds the members' `caps` to a reply, and to the view those whom the actor may cap. */
MUST_USE bool show_caps(struct ctx *c, struct request *r, const char *group, json_t *value);

/* The panel of a job's page, which the template usage/job shows: what the run used, and any GPUs that it leaves idle.
 */
MUST_USE bool show_job_efficiency(struct ctx *c, struct request *r, const struct job *job, json_t *value);
