/* The one thread that measures runs, samples the cluster and reads Prometheus. */
#pragma once

#include "base/worker.h"

extern struct worker usage_keeper;

MUST_USE bool usage_keeper_open(struct ctx *c);
