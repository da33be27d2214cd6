/* One connection of the relay. Private to server/http/. */
#pragma once

#include "server/http/flow.h"
#include "server/http/relay.h"

#include <poll.h>

struct conduit {
    enum { READING_REQUEST, READING_REPLY, PASSING, ANSWERING, LINGERING, CLOSED } stage;
    const struct relay_policy *policy;
    bool (*has_room_for)(int64_t person_id);
    struct ctx memory; /* for the heads, until they are sent */
    struct buffer incoming;
    struct flow up, down;
    struct passage passage;
    bool wants_upgrade, is_head_only;
    int interim_replies;
    int64_t deadline_ms; /* 0: none */
};

/* Takes over the socket. */
void conduit_begin(struct conduit *conduit, int client, struct db *db);
/* Fills two entries with what it waits for. */
void conduit_watch(const struct conduit *conduit, struct pollfd *entries);
/* Does what can be done without waiting. */
void conduit_advance(struct conduit *conduit);
void conduit_time_out(struct conduit *conduit);
void conduit_end(struct conduit *conduit);
