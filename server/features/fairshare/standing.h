/* Where each group stands, from the mirror. Everyone sees a group's own figures; its members' are for them and for
 * admins. docs/fair-share.md describes the fields. */
#pragma once

#include "base/json.h"

struct reading {
    json_t *settings; /* NULL before the first read */
    bool is_off;
    int64_t read_at, usage_at;
    const char *error;
};
MUST_USE bool standing_reading(struct ctx *c, struct reading *reading);

/* Every group, in order of rank. */
MUST_USE bool standing_read_groups(struct ctx *c, json_t **groups);
/* NULL if there is none of that name. */
MUST_USE bool standing_of_group(struct ctx *c, const char *name, json_t **group);
MUST_USE bool standing_my_names(struct ctx *c, json_t **names);
/* A copy of a shared row, with the actor's `is_mine` and `can_open`. */
json_t *standing_as_seen(struct ctx *c, json_t *group, const json_t *my_names);
/* Sets a group's `members`: none unless it has `can_open`. */
MUST_USE bool standing_add_members(struct ctx *c, json_t *group);
MUST_USE bool standing_history(struct ctx *c, const char *group, json_t **days);
/* The accounts above a group, nearest first, without the root: name, cluster_share and used. */
MUST_USE bool standing_above(struct ctx *c, const char *group, json_t **accounts);
/* The lines of `sshare -a -l` for a group, its members and the accounts above it; with "" for every account. */
MUST_USE bool standing_raw(struct ctx *c, const char *group, json_t **rows);

/* For a page: beside each part of a whole in a row, such as `used`, puts `used_percent` and `used_text`. */
void standing_add_words(struct ctx *c, json_t *rows);
/* "25%", "0.4%" */
const char *percent_text(struct ctx *c, double part);
