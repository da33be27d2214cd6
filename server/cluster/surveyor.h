/* Mirrors nodes, partitions, reservations and limits. */
#pragma once

#include "base/worker.h"

extern struct worker surveyor;

MUST_USE bool surveyor_open(struct ctx *c);
/* Call after changing a limit in Slurm. */
void surveyor_urge_limits(void);

/* Waits a moment for the limits to be read again, unless they just were. */
void surveyor_await_limits(void);
