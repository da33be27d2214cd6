/* Changing a pending job's dependency, time limit and partition. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"

/* Whether the actor would be offered the form. It must have details. */
bool job_is_editable(struct ctx *c, const struct job *job);

route_handler show_edit_form, edit_job;
