/* Whose usage a page shows, and for when. This is the one rule for who sees it: members their groups', admins all. */
#pragma once

#include "server/core/http/route.h"

struct selection {
    const char *group;  /* "" for all that the actor may see */
    json_t *groups;     /* those on offer; the ones that the actor leads come first */
    const char *scopes; /* for the mirror's sums: a JSON array of accounts, or of WHOLE_CLUSTER */
    bool is_cluster;
    int64_t from, to; /* `to` is the first second after the period */
    bool is_shared; /* its sums are kept for all who see its groups; only for the usual period, since others are endless
                     */
};

/* Reads `group`. One that the actor may not see is E_NOT_FOUND. */
MUST_USE bool select_group(struct ctx *c, struct request *r, struct selection *selection);
/* Reads a required `group`, which the actor must lead unless they are an admin. */
MUST_USE bool select_led_group(struct ctx *c, struct request *r, const char **group, int64_t *team_id);
/* Reads `from` and `to`, each a date or a time. Without them it is the last 30 days. */
MUST_USE bool select_period(struct ctx *c, struct request *r, struct selection *selection);
void select_whole_days(struct selection *selection);
/* The selection of one scope. */
struct selection select_scope(struct ctx *c, const char *scope, int64_t from, int64_t to);

/* Adds group, from, to and has_sample to a reply, and to the view what the template usage/filters needs. */
MUST_USE bool selection_show(struct ctx *c, struct request *r, const struct selection *selection, const char *tab,
                             json_t *value);
/* The groups on offer, each with `name` and `is_chosen`. */
json_t *selection_choices(struct ctx *c, const struct selection *selection);
/* Whether the period has some of the demo's sample history. */
MUST_USE bool selection_has_sample(struct ctx *c, const struct selection *selection, bool *has_sample);
/* Renames a reply's `parts` to `groups` for the whole cluster, and else to `members`. */
void selection_name_parts(const struct selection *selection, json_t *value);
/* Whether its period is the one that a page opens on. */
bool selection_is_usual(const struct selection *selection);
