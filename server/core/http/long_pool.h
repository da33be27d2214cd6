/* The LONG pool: a thread for each exchange, so that one which waits holds up no other. Private to http. */
#pragma once

#include "server/core/http/exchange.h"

void long_pool_start(struct db *db, void (*finished)(struct exchange *x));
/* Fails, in the exchange's memory, if its sender or the portal has too many under way. */
MUST_USE bool long_pool_submit(struct exchange *x);
/* From now on every transfer breaks off. */
void long_pool_wind_down(void);
bool long_pool_is_winding_down(void);
/* Waits for the threads. */
void long_pool_stop(void);
