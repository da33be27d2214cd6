#include "server/core/mirror/cluster.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/core/mirror/settings.h"
#include "server/core/mirror/store.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <time.h>

/* The controller queues its records while slurmdbd is away, so each forward window begins a little early. */
#define OVERLAP_SECONDS (5 * MINUTE)
#define LEAST_WINDOW_SECONDS (10 * MINUTE)
enum { FORWARD_MS = 60000, RETRY_MS = 5000, SLOW_MS = 2000, REST_PER_COST = 10 };

/* slurmdbd has no paging. Windows grow, to a day, while they come quickly, and shrink when one is slow or fails. */
static bool import_window(struct ctx *c, struct cluster *cluster, int64_t from, int64_t to, bool is_backfill)
{
    int64_t started_ms = clock_monotonic_ms();
    bool ok = mirror_import(c, OBJECT(c, {"what", J("history")}, {"from", J(from)}, {"to", J(to)}), is_backfill);
    int64_t cost_ms = clock_monotonic_ms() - started_ms;

    cluster->accounting.window_seconds = ok && cost_ms < SLOW_MS
                                           ? MIN(cluster->accounting.window_seconds * 2, DAY)
                                           : MAX(cluster->accounting.window_seconds / 4, LEAST_WINDOW_SECONDS);
    cluster->accounting.rested_ms = clock_monotonic_ms() + (ok ? REST_PER_COST * cost_ms : RETRY_MS);
    return ok;
}

static bool import_forward(struct ctx *c, struct cluster *cluster, int64_t last, int64_t now)
{
    int64_t from = MIN(last, now) - OVERLAP_SECONDS, to = MIN(from + cluster->accounting.window_seconds, now);

    if (!import_window(c, cluster, from, to, false))
        return false;
    cluster->accounting.forward_due_ms = to == now ? clock_monotonic_ms() + FORWARD_MS : 0;
    return db_run(c, "UPDATE history SET last_at = ?", IN(to));
}

static bool import_next(struct ctx *c, struct cluster *cluster)
{
    int64_t first, last, now = time(NULL); /* Slurm's clock is the real one */

    if (atomic_exchange(&cluster->accounting.is_urged, false))
        cluster->accounting.forward_due_ms = cluster->accounting.rested_ms = 0;
    if (clock_monotonic_ms() < cluster->accounting.rested_ms)
        return true;
    if (!db_one(c, "SELECT first_at, last_at FROM history", IN(), OUT(&first, &last)))
        return false;
    if (clock_monotonic_ms() >= cluster->accounting.forward_due_ms)
        return import_forward(c, cluster, last, now);

    int64_t from = first - cluster->accounting.window_seconds;
    return first <= now - mirror_config.history_seconds
        || (import_window(c, cluster, from, first, true) && db_run(c, "UPDATE history SET first_at = ?", IN(from)));
}

static bool close_lost(struct ctx *c, int64_t job_id)
{
    return db_run(
        c,
        "UPDATE job SET is_over = 1, is_lost = 0, digest = NULL, state = coalesce((SELECT iif(later.is_resized,"
        " 'RESIZING', 'REQUEUED') FROM job later WHERE later.cluster = job.cluster"
        " AND later.job_id = job.job_id AND later.submitted_at > job.submitted_at"
        " ORDER BY later.submitted_at), 'UNKNOWN') WHERE is_lost AND job_id = ?",
        IN(job_id));
}

/* One job's record can be too large to read. If accounting answers otherwise, the job is left to the windows, which
 * skip its steps and mend an UNKNOWN end. */
static bool look_up_lost(struct ctx *c, struct cluster *cluster, int64_t job_id)
{
    json_t *arguments = OBJECT(c, {"what", J("past_job")}, {"job", J(text_of_int(c, job_id))});
    int64_t now = time(NULL);

    if (mirror_import(c, arguments, false) || recover_from(c, E_NOT_FOUND) || recover_from(c, E_INVALID))
        return true;
    recover(c);
    return import_window(c, cluster, now - OVERLAP_SECONDS, now, false);
}

static bool settle_lost(struct ctx *c, struct cluster *cluster)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c, "SELECT job_id FROM job WHERE is_lost LIMIT 50", IN(), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!look_up_lost(c, cluster, json_integer_value(id)) || !close_lost(c, json_integer_value(id)))
            return false;
    return true;
}

bool poll_accounting(struct ctx *c, void *state)
{
    struct cluster *cluster = state;

    /* slurmctld has more fields than slurmdbd, so read it first. */
    if (!cluster->queue.is_current
        || (cluster->accounting.is_failing && clock_monotonic_ms() < cluster->accounting.rested_ms))
        return true;
    c->db = cluster->accounting_poller.mirror;
    bool ok = settle_lost(c, cluster) && import_next(c, cluster);
    if (!ok && !cluster->accounting.is_failing)
        log_warning("Cannot read the history of jobs: %s", c->error.message);
    cluster->accounting.is_failing = !ok;
    recover(c);
    return true;
}
