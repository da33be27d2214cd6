/* The ways in which a script arrives: typed, uploaded, put together from a form, or taken from an earlier job. */
#pragma once

#include "server/core/http/route.h"

/* The uploaded file if there is one, or else the field "script". */
MUST_USE bool input_script(struct request *r, const char **script);
/* The same unchecked, to fill a form again. */
const char *script_as_sent(struct request *r);
/* Writes a script from the fields of the page for people who do not write headers. */
MUST_USE bool script_from_fields(struct request *r, const char **script);
/* Moves an error in a line of that script to the field that wrote the line, if one did. False. */
bool script_blame_fields(struct request *r);
/* Sets `script`, `group`, `folder` and `job_id` in `draft`, from one of the actor's jobs. `tasks`: only these. */
MUST_USE bool script_from_job(struct ctx *c, const char *label, const char *tasks, json_t *draft);
