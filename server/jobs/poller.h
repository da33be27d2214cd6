/* Keeps the mirror of Slurm's jobs up to date, so that no list page calls Slurm. */
#pragma once

#include "base/worker.h"

extern struct worker poller;

MUST_USE bool poller_open(struct ctx *c);
/* Waits a moment for the mirror to show what was just done to a job. */
void poller_catch_up(void);
