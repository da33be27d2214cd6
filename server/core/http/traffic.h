/* Counts of the requests answered since the start, for /metrics. */
#pragma once

#include "server/core/http/route.h"

#include <stdatomic.h>

enum { TRAFFIC_BUCKETS = 9, STATUS_CLASSES = 6 };

/* The longest time in each bucket. The last has no bound. */
extern const int64_t traffic_bounds_ms[TRAFFIC_BUCKETS - 1];

extern struct traffic {
    atomic_int_least64_t by_status_class[STATUS_CLASSES]; /* [2] counts 200 to 299 */
    struct {
        atomic_int_least64_t buckets[TRAFFIC_BUCKETS], total_ms;
    } by_pool[POOL_COUNT];
} traffic;

void traffic_count(enum pool pool, int status, int64_t elapsed_ms);
