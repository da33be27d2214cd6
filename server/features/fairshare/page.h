/* What the pages of standing show besides the API's fields: words and charts. */
#pragma once

#include "server/core/http/route.h"

/* Each fills the view. The first needs no viewer but for whether they are an admin. */
MUST_USE bool page_show_groups(struct ctx *c, json_t *view, json_t *groups);
MUST_USE bool page_show_group(struct ctx *c, struct request *r, json_t *group);
