/* Deletes in small batches with rests between, so that no writer waits long for either database. */
#include "server/operations/operations.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/jobs/mirror.h"

#define BATCH "500"
enum { BUSY_PERIOD_MS = 100, IDLE_PERIOD_MS = 10 * 60 * 1000 };

static bool note_changes(struct ctx *c, bool *has_more)
{
    bool has_changed;

    if (!db_one(c, "SELECT changes() > 0", IN(), OUT(&has_changed)))
        return false;
    *has_more = *has_more || has_changed;
    return true;
}

/* Ids rise with time, so the oldest rows are found without an index. */
static bool prune_audit(struct ctx *c, int64_t before, bool *has_more)
{
    return db_run(c,
                  "DELETE FROM audit WHERE id IN (SELECT id FROM audit ORDER BY id LIMIT " BATCH ") AND created_at < ?",
                  IN(before))
        && note_changes(c, has_more);
}

static bool prune_submissions(struct ctx *c, int64_t before, bool *has_more)
{
    return db_run(c,
                  "DELETE FROM submission WHERE id IN (SELECT id FROM submission ORDER BY id LIMIT " BATCH ")"
                  " AND created_at < ?",
                  IN(before))
        && note_changes(c, has_more);
}

/* One that may yet be sent stays. */
static bool prune_messages(struct ctx *c, int64_t before, bool *has_more)
{
    return db_run(c,
                  "DELETE FROM message WHERE id IN (SELECT id FROM message INDEXED BY message_by_age"
                  " WHERE created_at < ? AND (sent_at IS NOT NULL OR refusal IS NOT NULL) LIMIT " BATCH ")",
                  IN(before))
        && note_changes(c, has_more);
}

/* The row with the highest `change` stays, because the next change is numbered from it. */
#define IS_NEEDED(row)                                                                                                 \
    "(NOT " row ".is_over OR coalesce(" row ".ended_at, 0) >= :before"                                                 \
    " OR (" row ".change > 0 AND " row ".change = (SELECT max(change) FROM job)))"

/* An array goes only when all of it is old, and the row that stands for it goes last. */
static bool delete_jobs(struct ctx *c, int64_t before, bool *has_more)
{
    bool had_tasks = false;
    const char *heads;

    if (!db_one(
            c,
            "SELECT json_group_array(id) FROM (SELECT id FROM job head INDEXED BY job_listed"
            " WHERE (NOT is_array OR array_row = id) AND position < :before << 27 AND NOT " IS_NEEDED(
                "head") " AND NOT EXISTS (SELECT 1 FROM job task WHERE task.array_row = head.id AND " IS_NEEDED("task") ")"
                                                                                                                        " ORDER BY position LIMIT " BATCH
                                                                                                                        ")",
            IN(before), OUT(&heads))
        || !db_run(c,
                   "DELETE FROM job WHERE id IN (SELECT id FROM job WHERE array_row IN (SELECT value FROM json_each(?))"
                   " AND id <> array_row LIMIT " BATCH ")",
                   IN(heads))
        || !note_changes(c, &had_tasks))
        return false;
    *has_more = *has_more || had_tasks;
    return had_tasks
        || (db_run(c, "DELETE FROM job WHERE id IN (SELECT value FROM json_each(?))", IN(heads))
            && note_changes(c, has_more));
}

static bool prune_jobs(struct ctx *c, int64_t before, bool *has_more)
{
    struct ctx step = ctx_child(c);
    struct db *mirror;

    if (!mirror_connect(&step, &mirror))
        return ctx_return(c, &step, false);
    step.db = mirror;
    return ctx_return(c, &step, tx_begin(&step) && tx_end(&step, delete_jobs(&step, before, has_more)));
}

static bool prune(struct ctx *c, void *unused)
{
    const struct {
        int64_t kept_seconds;
        bool (*prune)(struct ctx *c, int64_t before, bool *has_more);
    } kinds[] = {
        {operations_config.audit_seconds, prune_audit},
        {operations_config.message_seconds, prune_messages},
        {operations_config.submission_seconds, prune_submissions},
        {operations_config.job_seconds, prune_jobs},
    };
    bool ok = true, has_more = false;

    for (size_t i = 0; ok && i < COUNT(kinds); i++)
        ok = !kinds[i].kept_seconds || kinds[i].prune(c, clock_now() - kinds[i].kept_seconds, &has_more);
    pruner.period_ms = ok && has_more ? BUSY_PERIOD_MS : IDLE_PERIOD_MS;
    return ok;
}

struct worker pruner = WORKER(.round = prune, .period_ms = IDLE_PERIOD_MS);
