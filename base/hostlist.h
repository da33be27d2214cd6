#pragma once

#include "base/json.h"

/* Spells out "gpu[01-03,7],head" as an array of names; at most 10,000. A part that makes no sense stays as it is. */
json_t *hostlist_expand(struct ctx *c, const char *hostlist);
/* Whether that array would have this name. It spells nothing out. */
bool hostlist_has(const char *hostlist, const char *name);
