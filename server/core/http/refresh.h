/* Pages that refresh themselves. One whose tables have not changed since it was last made gets its 304 in the event
 * loop. */
#pragma once

#include "db/changes.h"
#include "server/core/http/exchange.h"

bool is_refresh(struct exchange *x);
/* Gives a refreshed page its tag, and says whether the browser has that already. */
bool refresh_tag(struct exchange *x, struct bytes page);
/* For a page that was made from this reading of the database, and from nothing else. */
void refresh_remember(struct exchange *x, struct db_reading reading);
/* Answers it if it is known to be unchanged. */
bool refresh_answer(struct exchange *x);
