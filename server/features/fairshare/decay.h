/* How Slurm's usage grows and fades. Times are seconds from the moment that the usage was worked out. */
#pragma once

#include "base/ctx.h"

#include <stdint.h>

struct decay {
    double per_second; /* 0: usage never fades */
    double yield;      /* the part of new usage that is kept: Slurm fades a whole period's worth as it adds it */
};

/* Usage now, and what running jobs add to it each second. */
struct pace {
    double usage, rate;
};

#define NEVER (-1.0)

struct decay decay_of(int64_t half_life_seconds, int64_t calc_period_seconds);
double usage_after(struct decay decay, struct pace pace, double seconds);
/* When the group's usage is this part of the cluster's, which includes it. NEVER if it is not heading there. */
double seconds_until_part(struct decay decay, struct pace group, struct pace cluster, double part);
/* When usage has risen to a limit: 0 if it is there, or NEVER. */
double seconds_until_usage(struct decay decay, struct pace pace, double limit);
/* The next time that PriorityUsageResetPeriod clears usage, in this machine's zone; 0 for "none". */
int64_t next_reset(const char *period, int64_t now);
