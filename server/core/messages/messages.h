/* The one way to tell someone anything. A message is a row and a task, so it commits with the change that it tells of
 * and outlives an outage. */
#pragma once

#include "base/ctx.h"

/* On the channels that the person has chosen; by email if none of those can reach them. */
MUST_USE bool message_person(struct ctx *c, int64_t id, const char *subject, const char *text);
/* The same, and by email in any case: for what someone who has taken over the account would want to hide. */
MUST_USE bool message_alert(struct ctx *c, int64_t id, const char *subject, const char *text);
/* To each active admin but the actor. */
MUST_USE bool message_admins(struct ctx *c, const char *subject, const char *text);
/* To a group's active leads and deputies but not the actor; or if it has none, to the admins. */
MUST_USE bool message_leads(struct ctx *c, int64_t id, const char *subject, const char *text);
/* By email alone: for a link that proves an address, or for an address that is nobody's here. */
MUST_USE bool message_address(struct ctx *c, const char *address, const char *subject, const char *text);
