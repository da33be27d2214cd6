/* What the relay's thread has seen of each app, kept in memory until the watcher asks. */
#pragma once

#include "base/ctx.h"

void traffic_note_use(int64_t app_id);
void traffic_count_connection(int64_t app_id, int change);

/* Whether it was used since the last call. */
bool traffic_take_use(int64_t app_id);
int64_t traffic_connections(int64_t app_id);
