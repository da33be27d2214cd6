/* What other features may call. */
#pragma once

#include "server/http/route.h"

/* Puts what a run used, and any GPUs that it leaves idle, in r->view for the template usage/job. The caller has found
 * the run to be visible. */
MUST_USE bool usage_show_job(struct ctx *c, struct request *r, int64_t row_id);
