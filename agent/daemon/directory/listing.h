/* A reply too long for one frame, sent as data: {"items": [{"kind": ...}, ...]}. The last item is empty. */
#pragma once

#include "agent/daemon/verb.h"

MUST_USE bool listing_begin(struct ctx *c, struct call *call);
/* Adds what `describe` makes of each name, in a context of its own. */
MUST_USE bool listing_add_each(struct ctx *c, struct call *call, const json_t *names,
                               bool (*describe)(struct ctx *c, const char *name, json_t *item, void *state),
                               const char *kind, void *state);
/* Adds an item of the kind "entry" for each of these users that the LDAP server has, if the config names one: their
 * full_name, email and keys[]. */
MUST_USE bool listing_add_entries(struct ctx *c, struct call *call, json_t *names);
MUST_USE bool listing_end(struct ctx *c, struct call *call);
