/* What the relay's thread has seen of each app, kept in memory until the watcher asks. */
#pragma once

#include "base/json.h"
#include "server/core/proxy/relay.h"

void traffic_note_use(const struct proxy_grant *grant);
void traffic_count_connection(int64_t app_id, int change);

/* Whether it was used since the last call. */
bool traffic_take_use(int64_t app_id);
/* The same for a service, whichever of its apps was called. */
void traffic_note_service_use(int64_t service_id);
bool traffic_take_service_use(int64_t service_id);
int64_t traffic_connections(int64_t app_id);
/* Who has used any app since the last call: credential -> person's id. */
json_t *traffic_take_users(struct ctx *c);
