/* Deletes in small batches with rests between, so that no writer waits long for either database. */
#include "server/features/operations/operations.h"

#include "db/audit.h"
#include "db/db.h"

enum { BUSY_PERIOD_MS = 100, IDLE_PERIOD_MS = 10 * 60 * 1000 };

static bool prune_audit(struct ctx *c, int64_t before, bool *has_pruned)
{
    return audit_prune(c, before, RETENTION_BATCH) && db_has_changed(c, has_pruned);
}

const struct retention audit_retention = {&operations_config.audit_seconds, prune_audit};

static bool prune(struct ctx *c, void *unused)
{
    pruner.period_ms = IDLE_PERIOD_MS;
    for (const struct feature *const *feature = features; *feature; feature++) {
        const struct retention *retention = (*feature)->retention;
        bool has_pruned = false;

        if (retention && *retention->kept_seconds
            && !retention->prune(c, clock_now() - *retention->kept_seconds, &has_pruned))
            return false;
        if (has_pruned)
            pruner.period_ms = BUSY_PERIOD_MS;
    }
    return true;
}

struct worker pruner = WORKER(.round = prune, .period_ms = IDLE_PERIOD_MS);
