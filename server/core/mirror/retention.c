#include "server/core/mirror/cluster.h"

#include "server/core/mirror/jobs.h"
#include "server/core/mirror/store.h"
#include "server/core/portal/feature.h"

/* An array goes only when all of it is old, and the row that stands for it goes last. The row with the highest `change`
 * stays, because the next change is numbered from it. */
static bool delete_jobs(struct ctx *c, int64_t before, bool *has_pruned)
{
    const char *heads;

    if (!db_one(c,
                "WITH needed AS NOT MATERIALIZED (SELECT id, array_row FROM job WHERE NOT is_over"
                " OR coalesce(ended_at, 0) >= :before OR (change > 0 AND change = (SELECT max(change)"
                " FROM job))) SELECT json_group_array(id) FROM (SELECT id FROM job head INDEXED BY job_listed"
                " WHERE (NOT is_array OR array_row = id) AND position < :before" AS_POSITION
                " AND NOT EXISTS (SELECT 1 FROM needed WHERE needed.id = head.id)"
                " AND NOT EXISTS (SELECT 1 FROM needed WHERE needed.array_row = head.id)"
                " ORDER BY position LIMIT :retention_batch)",
                IN(before, RETENTION_BATCH), OUT(&heads))
        || !db_run(c,
                   "DELETE FROM job WHERE id IN (SELECT id FROM job WHERE array_row IN (SELECT value"
                   " FROM json_each(:heads)) AND id <> array_row LIMIT :retention_batch)",
                   IN(heads, RETENTION_BATCH))
        || !db_has_changed(c, has_pruned))
        return false;
    if (*has_pruned)
        return true;
    return db_run(c, "DELETE FROM job WHERE id IN (SELECT value FROM json_each(?))", IN(heads))
        && db_has_changed(c, has_pruned);
}

bool prune_jobs(struct ctx *c, int64_t before, bool *has_pruned)
{
    struct ctx step = ctx_child(c);
    struct db *mirror;

    if (!mirror_connect(&step, &mirror))
        return ctx_return(c, &step, false);
    step.db = mirror;
    return ctx_return(c, &step, tx_begin(&step) && tx_end(&step, delete_jobs(&step, before, has_pruned)));
}
