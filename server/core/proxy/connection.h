/* One connection of the relay. Private to http. */
#pragma once

#include "db/connection.h"
#include "server/core/proxy/flow.h"
#include "server/core/proxy/relay.h"

#include <poll.h>

struct proxy_connection {
    enum { READING_REQUEST, READING_REPLY, PASSING, ANSWERING, LINGERING, CLOSED } stage;
    const struct relay_policy *policy;
    bool (*has_room_for)(int64_t person_id);
    struct ctx memory; /* for the heads, until they are sent */
    struct buffer incoming;
    struct flow up, down;
    struct proxy_grant grant;
    bool wants_upgrade, is_head_only;
    int interim_replies;
    int64_t deadline_ms; /* 0: none */
};

/* Takes over the socket. */
void connection_begin(struct proxy_connection *connection, int client, struct db *db);
/* Fills two entries with what it waits for. */
void connection_watch(const struct proxy_connection *connection, struct pollfd *entries);
/* Does what can be done without waiting. */
void connection_advance(struct proxy_connection *connection);
void connection_time_out(struct proxy_connection *connection);
void connection_end(struct proxy_connection *connection);
