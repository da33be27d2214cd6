/* Turns what a handler left in the request, or an error, into the response. Private to http. */
#pragma once

#include "server/core/http/route.h"

void reply_send(struct request *r, const struct route *route);
/* `form` is the page to show the error in, already filled by its handler; NULL for a page of its own. */
void reply_send_error(struct request *r, struct error error, const struct route *form);

/* Has the browser show this on the next page that it opens. */
void reply_set_notice(struct request *r, const char *notice);
