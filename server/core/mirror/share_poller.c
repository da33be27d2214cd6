#include "server/core/mirror/cluster.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "server/core/mirror/charges.h"
#include "server/core/mirror/settings.h"
#include "server/core/mirror/shares.h"

#include <sys/param.h>

enum { REST_PER_COST = 20, RETRY_MS = 5000, CHARGES_REST_MS = 60000, SETTINGS_KEPT_MS = 3600000 };

struct gathering {
    struct ctx *c;
    struct buffer shares; /* of struct share */
};

static bool gather(struct ctx *c, const struct share *share, void *state)
{
    struct gathering *into = state;
    struct share kept = *share;

    kept.account = text_copy(into->c, share->account);
    kept.user = text_copy(into->c, share->user);
    kept.partition = text_copy(into->c, share->partition);
    kept.parent = text_copy(into->c, share->parent);
    kept.budgets = json_array_size(share->budgets) ? j_own(into->c, json_incref(share->budgets)) : NULL;
    buffer_add_bytes(&into->shares, &kept, sizeof kept);
    return true;
}

/* Slurm's own outlast a passing failure; the config's stand in where they are never to be had. */
static bool read_settings(struct ctx *c, struct cluster *cluster, json_t **settings)
{

    json_t *stored;

    if (agent_call(c, "shares.settings", j_object(c), settings)) {
        cluster->shares.settings_kept_until_ms = clock_monotonic_ms() + SETTINGS_KEPT_MS;
        j_set(*settings, "source", "slurm");
        return true;
    }
    recover(c);
    if (!db_row(c, "SELECT settings_json FROM share_reading", IN(), &stored))
        return false;
    *settings = j_get(stored, "settings");
    if (clock_monotonic_ms() >= cluster->shares.settings_kept_until_ms || !json_is_object(*settings))
        *settings = share_settings_from_config(c);
    return true;
}

/* These seldom change, and the last ones serve while the accounting database is down. */
static void read_charges(struct ctx *c, struct cluster *cluster)
{
    if (clock_monotonic_ms() >= cluster->shares.charges_due_ms && charges_refresh(c))
        cluster->shares.charges_due_ms = clock_monotonic_ms() + CHARGES_REST_MS;
    recover(c);
}

static bool read_shares(struct ctx *c, struct cluster *cluster)
{
    struct gathering gathering = {c, buffer_new(c)};
    struct share_reader *reader = share_reader_new(c, gather, &gathering);
    json_t *settings;

    read_charges(c, cluster);
    if (!read_settings(c, cluster, &settings))
        return false;
    if (!agent_stream(c, "shares.read", j_object(c), share_reader_sink(reader), NULL)
        || !share_reader_finish(c, reader)) {
        if (!text_equal(j_text(settings, "algorithm"), "off"))
            return false;
        recover(c); /* there need not be any */
        buffer_clear(&gathering.shares);
    }
    return shares_store(c, settings, (const struct share *)gathering.shares.data,
                        gathering.shares.size / sizeof(struct share));
}

bool poll_shares(struct ctx *c, void *state)
{
    struct cluster *cluster = state;
    int64_t started_ms = clock_monotonic_ms();
    bool is_connected;

    c->db = cluster->share_poller.mirror;
    if (!cluster->shares.is_urged && started_ms < cluster->shares.due_ms)
        return true;
    if (!db_one(c, "SELECT error ISNULL FROM contact", IN(), OUT(&is_connected)))
        return false;
    if (!is_connected)
        return true;
    cluster->shares.is_urged = false;

    bool ok = read_shares(c, cluster);
    const char *cause = recover(c).message;
    int64_t now_ms = clock_monotonic_ms(), rest_ms = mirror_config.share_interval_seconds * 1000;
    /* The lesser of two, since one read may have spent its time waiting for a controller that was restarting. */
    int64_t cost_ms = MIN(now_ms - started_ms, cluster->shares.last_cost_ms);
    cluster->shares.last_cost_ms = now_ms - started_ms;
    rest_ms = MAX(rest_ms, MIN(REST_PER_COST * cost_ms, 5 * rest_ms));
    if (!ok && !cluster->shares.retry_ms)
        log_warning("Cannot read the cluster's shares: %s", cause);
    /* A read that fails may have cost Slurm as much as one that works. */
    cluster->shares.retry_ms = ok ? 0 : MAX(RETRY_MS, MIN(2 * cluster->shares.retry_ms, rest_ms));
    cluster->shares.due_ms = now_ms + (ok ? rest_ms : cluster->shares.retry_ms);
    return ok || db_run(c, "UPDATE share_reading SET error = ?", IN(cause));
}
