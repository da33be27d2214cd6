/* Lists of requests, and deciding several at once. */
#pragma once

#include "server/core/http/route.h"

enum { MAX_COMMENT_CHARACTERS = 4000 };

route_handler list_requests, show_inbox, approve_several, reject_several;
MUST_USE bool count_waiting(struct ctx *c, int64_t *count);
