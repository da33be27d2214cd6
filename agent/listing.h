/* The agent's replies that are long lists. */
#pragma once

#include "base/json.h"

typedef bool item_reader(struct ctx *c, json_t *item, void *state);

/* Calls `each`, with a context of its own, for every item of the list `key` as it arrives. `result` is optional. */
MUST_USE bool listing_read(struct ctx *c, const char *verb, json_t *arguments, const char *key, item_reader *each,
                           void *state, json_t **result);
