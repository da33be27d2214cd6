/* Makes a form that is sent twice harmless: the second sending gets the reply to the first. Private to http.
 *
 * Each page gives its forms a new key (see visitor_csrf_token), so two sendings with the same cookie, address and
 * fields came from one showing of one form. Replies are kept in memory alone, because some show a secret. */
#pragma once

#include "server/core/http/route.h"

/* Waits for an equal sending that is under way. If one has succeeded, this request is given its reply, and the result
 * is true. If not, call once_end after answering. A refused visitor gets only a reply that changed their cookie, which
 * is why they are refused. */
MUST_USE bool once_replay(struct request *r, bool is_admitted);
void once_end(struct request *r);
