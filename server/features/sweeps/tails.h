/* Reads the ends of many files of the actor's, in few calls to the agent. */
#pragma once

#include "base/json.h"

struct tail {
    const char *path;    /* NULL: there is nothing to read */
    struct bytes data;   /* its `data` stays NULL unless the file was read */
    const char *problem; /* why it was not, unless it does not exist */
};

/* Fills in the last `limit_bytes` of each. After a failure, those that were read by then are still filled in. */
MUST_USE bool tails_read(struct ctx *c, struct tail *tails, size_t count, int64_t limit_bytes);
