/* What people ask for, and what the Hub says of it. */
#pragma once

#include "agent/repo.h"
#include "base/json.h"

struct wish {
    struct repo repo;
    const char *revision; /* "": none was named */
    bool wants_all_formats, accepts_licence;
};

/* Reads a name, or an address on the Hub or at `endpoint`. What an address says of the type and the revision replaces
 * what `wish` held, but for a revision that was named apart. */
MUST_USE bool hub_parse(struct ctx *c, const char *text, const char *endpoint, struct wish *wish);

/* The Hub's description of a revision. Without `with_sizes` it is enough for all but hub_plan. */
MUST_USE bool hub_describe(struct ctx *c, struct repo repo, const char *revision, bool with_sizes, json_t **info);
const char *hub_licence(struct ctx *c, const json_t *info); /* NULL: none is stated */
bool hub_is_gated(const json_t *info);

/* What the cache holds of the commit in `info`: `blobs`, and the `files` of its snapshot, as keys. */
MUST_USE bool hub_inventory(struct ctx *c, const char *type, const json_t *info, json_t **inventory);

/* What a download would fetch and skip, with what an admin must know. */
json_t *hub_plan(struct ctx *c, const json_t *info, const struct wish *wish, const json_t *inventory);
