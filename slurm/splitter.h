/* Takes a long list out of a JSON reply one object at a time, as it arrives, in constant memory. */
#pragma once

#include "base/fetch.h"
#include "base/json.h"

struct splitter;

/* Calls `each` for every object of the array under the reply's top-level `key`, with a context of its own. */
struct splitter *splitter_new(struct ctx *c, const char *key, bool (*each)(struct ctx *c, json_t *item, void *state),
                              void *state);
struct sink splitter_sink(struct splitter *splitter);
/* Fails unless the reply was whole and held the array. */
MUST_USE bool splitter_finish(struct ctx *c, const struct splitter *splitter);
