/* Keeps the mirror of Slurm's jobs up to date, so that no list page calls Slurm. */
#pragma once

#include "base/worker.h"

extern struct worker poller;

MUST_USE bool poller_open(struct ctx *c);
/* Waits a moment for the mirror to show jobs that were just cancelled. */
void poller_catch_up(void);
/* The same for any change to one job, its submission included. It is read first, however many others have changed. */
void poller_reread(int64_t base_id);
/* Says that someone is looking at this waiting job, which moves it up the order of rereading. It adds no call. */
void poller_watch(int64_t base_id);
