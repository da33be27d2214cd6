#include "server/core/mirror/mirror.h"

#include "base/log.h"
#include "server/core/http/route.h"
#include "server/core/mirror/archive.h"
#include "server/core/mirror/cluster.h"
#include "server/core/mirror/guard.h"
#include "server/core/mirror/prometheus.h"
#include "server/core/mirror/settings.h"
#include "server/core/mirror/store.h"
#include "server/core/portal/feature.h"
#include "server/core/portal/portal.h"

enum { STALE_SECONDS = 30, CATCH_UP_MS = 3000, FRESH_LIMITS_MS = 10000, LIMITS_WAIT_MS = 3000 };

#define POLLER(function, period)                                                                                       \
    {                                                                                                                  \
        WORKER(.round = (function), .state = &site_cluster, .period_ms = (period))                                     \
    }

struct cluster site_cluster = {
    .state_poller = POLLER(poll_states, 700),
    .queue_poller = POLLER(poll_queue, 500),
    .accounting_poller = POLLER(poll_accounting, 1000),
    .node_poller = POLLER(poll_nodes, 1000),
    .share_poller = POLLER(poll_shares, 1000),
    .usage_poller = POLLER(poll_usage, 1000),
    .queue.is_urged = true,
    .accounting.window_seconds = HOUR,
};

bool mirror_contact(struct ctx *c, struct contact *contact)
{
    if (!db_one(c, "SELECT error IS NULL AND read_at > :now - ?, read_at, error FROM mirror.contact", IN(STALE_SECONDS),
                OUT(&contact->is_connected, &contact->read_at, &contact->cause)))
        return false;
    if (!contact->is_connected && !contact->cause)
        contact->cause = "Slurm is slow to answer.";
    return true;
}

/* The time is left out while all is well, so that a page does not change with every read. */
bool mirror_show_contact(struct ctx *c, struct request *r)
{
    struct contact contact;

    if (!mirror_contact(c, &contact))
        return false;
    const char *read_at = !contact.is_connected && contact.read_at ? clock_rfc3339(c, contact.read_at) : NULL;
    j_set(r->view, "cluster",
          OBJECT(c, {"is_connected", J(contact.is_connected)}, {"read_at", J(read_at)}, {"cause", J(contact.cause)}));
    return true;
}

bool mirror_require_cluster(struct ctx *c)
{
    struct contact contact;

    if (!mirror_contact(c, &contact))
        return false;
    if (!contact.is_connected)
        return fail(c, E_UNAVAILABLE, "The cluster is not connected, so nothing was done. %s", contact.cause);
    return true;
}

void mirror_wake(void)
{
    worker_wake(&site_cluster.state_poller.worker);
}

void mirror_catch_up(void)
{
    worker_await_round(&site_cluster.state_poller.worker, CATCH_UP_MS);
    if (!site_cluster.queue.is_alone)
        return;
    site_cluster.queue.is_urged = true;
    worker_await_round(&site_cluster.queue_poller.worker, CATCH_UP_MS);
}

void mirror_reread_job(int64_t base_id)
{
    site_cluster.states.wanted[base_id % WANTED_SLOTS] = base_id;
    mirror_catch_up();
}

void mirror_watch_job(int64_t base_id)
{
    site_cluster.states.watched[base_id % WANTED_SLOTS] = base_id;
}

void mirror_reread_nodes(void)
{
    site_cluster.nodes.is_urged = true;
    worker_await_round(&site_cluster.node_poller.worker, CATCH_UP_MS);
}

void mirror_reread_limits(void)
{
    site_cluster.shares.is_urged = true;
    site_cluster.nodes.are_limits_stale = true;
}

void mirror_await_limits(void)
{
    if (clock_monotonic_ms() - site_cluster.nodes.limits_read_ms < FRESH_LIMITS_MS)
        return;
    site_cluster.nodes.are_limits_stale = true;
    worker_await_round(&site_cluster.node_poller.worker, LIMITS_WAIT_MS);
}

static bool open_cluster(struct ctx *c, struct cluster *cluster)
{
    struct poller *pollers[] = {&cluster->state_poller, &cluster->queue_poller, &cluster->accounting_poller,
                                &cluster->node_poller,  &cluster->share_poller, &cluster->usage_poller};

    cluster->states.known_digests = j_object(c);
    for (size_t i = 0; i < COUNT(pollers); i++)
        if (!mirror_connect(c, &pollers[i]->mirror))
            return false;
    return mirror_start(c, cluster);
}

static bool start(struct ctx *c)
{
    guard_start();
    return archive_start(c) && open_cluster(c, &site_cluster);
}

static void stop(struct ctx *c)
{
    if (!archive_save(c))
        log_warning("The history of usage was not saved: %s", recover(c).message);
}

/* A mirror that cannot be read must not stop a backup: the database has its history but for the last minute. */
static bool prepare_backup(struct ctx *c)
{
    if (!db_attach_read_only(c, portal.mirror_path, "mirror") || !archive_save(c))
        recover(c);
    return true;
}

static const struct check checks[] = {
    {"Fair-share's settings are known", share_settings_check},
    {"Prometheus, if one is named, has the use of the GPUs", prometheus_check},
    {0},
};

const struct feature mirror_feature = {
    .settings = mirror_settings,
    .checks = checks,
    .workers =
        WORKERS(&site_cluster.state_poller.worker, &site_cluster.queue_poller.worker,
                &site_cluster.accounting_poller.worker, &site_cluster.node_poller.worker,
                &site_cluster.share_poller.worker, &site_cluster.usage_poller.worker, &archive_saver, &mirror_guard),
    .retention = &(const struct retention){&mirror_config.jobs_kept_seconds, prune_jobs},
    .start = start,
    .stop = stop,
    .prepare_backup = prepare_backup,
};
