/* Fair-share, as other features see it. */
#pragma once

#include "server/submit/plan.h"

/* Adds `standing` to a job's preview: what the job would do to its group's standing. */
MUST_USE bool fairshare_preview(struct ctx *c, const struct plan *plan, json_t *preview);
