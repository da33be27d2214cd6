/* Spaces as pages and the API show them. Each leaves out what the actor may not see. */
#pragma once

#include "base/table.h"

MUST_USE bool view_space(struct ctx *c, int64_t id, json_t **space);
/* The others' spaces in the groups that the actor leads. */
MUST_USE bool view_led_spaces(struct ctx *c, json_t **spaces);
/* A page of all. `only` is "" or what needs an admin: "over", "drifted", "closed". */
MUST_USE bool view_all_spaces(struct ctx *c, const char *only, const char *search, int64_t before,
                              struct table *spaces);

/* These take a space that the actor may see. */
MUST_USE bool view_grants(struct ctx *c, int64_t space_id, json_t **grants);
MUST_USE bool view_history(struct ctx *c, int64_t space_id, json_t **days);
/* What charts/chart needs to draw a history; NULL until it has two days. */
json_t *view_chart(struct ctx *c, const json_t *days);

/* For admins: the file system of this kind of space, or with "" of both. */
MUST_USE bool view_volumes(struct ctx *c, const char *kind, json_t **volumes);
