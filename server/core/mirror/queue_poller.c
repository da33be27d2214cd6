#include "server/core/mirror/cluster.h"

#include "base/clock.h"
#include "server/core/mirror/store.h"

#include <sys/param.h>

/* A rest is a multiple of what the last read took, which keeps slurmrestd mostly idle at any size of queue. */
enum { LEAST_REST_MS = 3000, REST_PER_COST = 20, REST_PER_COST_ALONE = 3, CHEAP_MS = 500 };

static int64_t rest_ms(const struct cluster *cluster)
{
    int64_t cost_ms = cluster->queue.cost_ms;

    if (cluster->queue.is_urged)
        return cost_ms < CHEAP_MS ? 0 : cost_ms;
    return cluster->queue.is_alone ? REST_PER_COST_ALONE * cost_ms : MAX(LEAST_REST_MS, REST_PER_COST * cost_ms);
}

bool poll_queue(struct ctx *c, void *state)
{
    struct cluster *cluster = state;
    int64_t started_ms = clock_monotonic_ms();

    c->db = cluster->queue_poller.mirror;
    if (started_ms < cluster->queue.ended_ms + rest_ms(cluster))
        return !atomic_exchange(&cluster->queue.needs_ranking, false) || mirror_rank(c);
    cluster->queue.is_urged = false;
    bool ok = mirror_refresh(c, cluster, 0) && mirror_rank(c);
    cluster->queue.ended_ms = clock_monotonic_ms();

    /* The lesser of two, since one read may have spent its time waiting for a controller that was restarting. */
    int64_t cost_ms = ok ? cluster->queue.ended_ms - started_ms : 0;
    cluster->queue.cost_ms = MIN(cost_ms, cluster->queue.last_cost_ms);
    cluster->queue.last_cost_ms = cost_ms;
    if (!atomic_exchange(&cluster->queue.is_current, ok) && ok)
        cluster->accounting.is_urged = true; /* to catch up after an outage */
    if (!ok)
        cluster->queue.is_urged = true;
    if (cluster->queue.is_alone)
        return mirror_note_contact(c, cluster, ok);
    recover(c); /* the state poller reports an outage */
    return true;
}
