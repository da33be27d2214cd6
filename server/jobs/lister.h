/* Reads the whole list of jobs, on a thread of its own: at 10,000 jobs that is 46 MB and takes 6 seconds. */
#pragma once

#include "base/worker.h"

extern struct worker lister;

MUST_USE bool lister_open(struct ctx *c);
/* Asks for a read that begins after this call, as soon as slurmrestd has had a short rest. */
void lister_urge(void);
/* Has it work out the places in line again, which can rewrite every waiting job's row. */
void lister_rank_soon(void);
/* Says whether this Slurm lacks the cheap list of states, so that the whole list is all there is to follow. */
void lister_set_alone(bool is_now_alone);
/* If it is alone, waits at most this long for a fresh read. */
void lister_catch_up(int timeout_ms);
/* Whether the latest read succeeded. */
bool lister_is_current(void);
