/* The request kind `boost`: a group's shares are multiplied until a deadline. */
#pragma once

#include "server/core/requests/requests.h"

extern const struct request_kind boost_kind;

/* A group's boosts that are in force: id, factor and ends_at. */
MUST_USE bool boosts_of(struct ctx *c, int64_t team_id, json_t **boosts);
/* Ends those whose time has come. */
extern struct worker boost_ender;
extern const struct setting boost_settings[];

route_handler show_boost_form, ask_for_boost, end_boost;
