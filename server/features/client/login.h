/* The device authorization grant, RFC 8628. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/portal/feature.h"

route_handler begin_login, poll_login, show_login, allow_login, deny_login;
MUST_USE bool logins_follow_person(struct ctx *c, int64_t person_id, enum person_change change);
