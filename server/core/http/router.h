/* The table of all routes. */
#pragma once

#include "server/core/http/exchange.h"

/* Adds a table that ends with {0}. A row that is incomplete or contradicts itself is an error. */
MUST_USE bool router_add(struct ctx *c, const struct route *table);
/* Every route in order, then NULL. */
const struct route *const *router_routes(void);
/* The GET route with this pattern, or NULL. */
const struct route *router_page(const char *pattern);
/* Fills in the exchange's route, is_api and path_values. */
void router_match(struct exchange *x);

bool route_is_page(const struct route *route);
const char *method_name(enum method method);
const char *permission_name(enum permission permission);
