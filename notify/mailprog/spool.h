/* The folder in which events wait for the portal, one file each. `folder` is its descriptor. */
#pragma once

#include "base/json.h"

struct portal_address {
    const char *url, *secret_file;
};

/* The event is on disk when this returns. */
MUST_USE bool spool_add(struct ctx *c, int folder, const json_t *call);
/* False while another process drains the spool. That one will see whatever has been added by now. */
bool spool_lock(int folder);
/* With the lock held: hands everything to the portal, oldest first, and deletes what it has taken. */
MUST_USE bool spool_drain(struct ctx *c, int folder, const struct portal_address *portal);
