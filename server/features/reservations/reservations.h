/* Reservations that the portal makes: a group's, by request, and maintenance. */
#pragma once

#include "server/core/requests/requests.h"

struct period {
    int64_t from, until;
};

/* Reads `from` and `until`, within the agent's bounds. */
MUST_USE bool input_period(struct ctx *c, struct request *r, struct period *period);
/* "2 Jan 2030, 09:00 until 3 Jan 2030, 17:00 UTC" */
const char *period_in_words(struct ctx *c, struct period period);

extern const struct request_kind reservation_kind;
route_handler show_request_form, ask_for_reservation, plan_maintenance;
MUST_USE bool announce_maintenance(struct ctx *c, const char **text);
