/* A folder that is at its limit refuses even root's changes, so it is lent a little room while they are made. Hold the
 * volume's "change" lock around each call. */
#pragma once

#include "agent/daemon/storage/volume.h"

struct room {
    const struct space *space;
    int loans;
    struct quota_amount own; /* its limit without the loan */
    int64_t lent_bytes;      /* and with it */
};

/* Adds to `loans`, unless the folder has room already. */
MUST_USE bool room_lend(struct ctx *c, struct room *room);
/* A limit that was set meanwhile stays. */
MUST_USE bool room_take_back(struct ctx *c, struct room *room);
