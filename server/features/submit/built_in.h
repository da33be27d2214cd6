/* The templates that come with the portal. */
#pragma once

#include "base/json.h"

/* Adds them to a list of templates, but for any whose name a site template has taken. */
void built_in_list(struct ctx *c, json_t *rows);
bool built_in_has(int64_t id);
/* With its `script`, sized for this cluster's nodes. */
MUST_USE bool built_in_find(struct ctx *c, int64_t id, json_t **row);
