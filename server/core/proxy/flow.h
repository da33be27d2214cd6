/* One direction of a relayed connection, between sockets that do not block. Private to http. */
#pragma once

#include "server/core/proxy/head.h"

struct flow {
    int from, to;
    struct bytes head; /* to be sent before anything else */
    struct body body;
    bool is_blocked; /* `to` takes no more for now */
};

enum progress { WAITING, DONE, SOURCE_ENDED, SINK_ENDED, BROKEN };

/* Bounds the kernel's buffers, and has it drop a peer that has vanished, or has read nothing for ten minutes. */
void flow_tune(int socket);
/* Adds to `head`, and takes from the socket nothing that follows it. */
enum progress flow_read_head(struct buffer *head, int socket);
enum progress flow_send_head(struct flow *flow);
/* Sends the head, then some of the body, whose size it adds to `*moved`. What follows the body is thrown away. */
enum progress flow_pass(struct flow *flow, size_t *moved);
