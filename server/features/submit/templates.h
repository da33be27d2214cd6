/* Saved scripts: a person's own, a group's and the site's. */
#pragma once

#include "server/core/http/route.h"

/* Those that the actor may see, without their scripts. */
MUST_USE bool job_templates_list(struct ctx *c, json_t **rows);
/* One that the actor may not see is E_NOT_FOUND. */
MUST_USE bool job_templates_find(struct ctx *c, int64_t id, json_t **row);
/* Where the actor may save one: each with `value` for the field "shared_with", `label` and `is_chosen`. */
MUST_USE bool job_templates_places(struct ctx *c, const char *chosen, json_t **places);

route_handler list_job_templates, show_job_template, save_job_template, remove_job_template;
