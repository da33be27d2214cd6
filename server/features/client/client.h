/* The client `gate`: the wheel that this portal serves, and how it logs in. */
#pragma once

#include "server/core/http/route.h"

/* The address that pip installs it from. */
const char *client_wheel_url(struct ctx *c);
