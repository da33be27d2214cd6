/* Decides which requests the relay passes on to an app. */
#pragma once

#include "base/worker.h"

extern struct worker app_relay;

/* Starts listening, if the site has a wildcard name for apps. */
MUST_USE bool gate_open(struct ctx *c);
