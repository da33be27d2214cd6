#include "server/jobs/lister.h"

#include "base/clock.h"
#include "server/jobs/historian.h"
#include "server/jobs/mirror.h"

#include <stdatomic.h>
#include <sys/param.h>

/* A rest is a multiple of what the last read took, which keeps slurmrestd mostly idle at any size of queue. */
enum { PERIOD_MS = 500, LEAST_REST_MS = 3000, REST_PER_COST = 20, REST_PER_COST_ALONE = 3, CHEAP_MS = 500 };

static struct db *mirror;
static int64_t ended_ms, cost_ms, last_cost_ms;
static atomic_bool is_urged = true, is_alone, is_current, needs_ranking;

static int64_t rest_ms(void)
{
    if (is_urged)
        return cost_ms < CHEAP_MS ? 0 : cost_ms;
    return is_alone ? REST_PER_COST_ALONE * cost_ms : MAX(LEAST_REST_MS, REST_PER_COST * cost_ms);
}

static bool list_jobs(struct ctx *c, void *unused)
{
    int64_t started_ms = clock_monotonic_ms();

    c->db = mirror;
    if (started_ms < ended_ms + rest_ms())
        return !atomic_exchange(&needs_ranking, false) || mirror_rank(c);
    is_urged = false;
    bool ok = mirror_refresh(c, 0) && mirror_rank(c);
    ended_ms = clock_monotonic_ms();
    /* The lesser of two, since one read may have spent its time waiting for a controller that was restarting. */
    cost_ms = ok ? MIN(ended_ms - started_ms, last_cost_ms) : 0;
    last_cost_ms = ok ? ended_ms - started_ms : 0;
    if (!atomic_exchange(&is_current, ok) && ok)
        historian_urge();
    if (!ok)
        is_urged = true;
    if (is_alone)
        return mirror_note_contact(c, ok);
    recover(c); /* the poller reports an outage */
    return true;
}

struct worker lister = WORKER(.round = list_jobs, .period_ms = PERIOD_MS);

bool lister_open(struct ctx *c)
{
    return mirror_connect(c, &mirror);
}

void lister_urge(void)
{
    is_urged = true;
}

void lister_rank_soon(void)
{
    needs_ranking = true;
}

void lister_set_alone(bool is_now_alone)
{
    is_alone = is_now_alone;
}

void lister_catch_up(int timeout_ms)
{
    if (!is_alone)
        return;
    lister_urge();
    worker_await_round(&lister, timeout_ms);
}

bool lister_is_current(void)
{
    return is_current;
}
