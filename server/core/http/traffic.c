#include "server/core/http/traffic.h"

const int64_t traffic_bounds_ms[] = {5, 25, 100, 250, 1000, 2500, 10000, 30000};

struct traffic traffic;

void traffic_count(enum pool pool, int status, int64_t elapsed_ms)
{
    int bucket = 0;

    while (bucket < TRAFFIC_BUCKETS - 1 && elapsed_ms > traffic_bounds_ms[bucket])
        bucket++;
    traffic.by_status_class[status / 100 % STATUS_CLASSES]++;
    traffic.by_pool[pool].buckets[bucket]++;
    traffic.by_pool[pool].total_ms += elapsed_ms;
}
