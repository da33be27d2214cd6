#include "server/features/storage/scans.h"

#include "base/log.h"
#include "db/db.h"

bool scan_start(struct ctx *c, const struct space *space)
{
    int64_t id;

    if (!space->is_mine)
        return fail(c, E_FORBIDDEN, "Only those who can read these files can scan them.");
    if (!db_one(c,
                "INSERT INTO space_scan (space_id, person_id, state) VALUES (?, :me, 'running')"
                " ON CONFLICT DO UPDATE SET state = 'running' WHERE state <> 'running' RETURNING id",
                IN(space->id), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return task_add(c, &scan_task, id);
}

bool scan_latest(struct ctx *c, const struct space *space, json_t **scan)
{
    *scan = NULL;
    return !space->is_mine
        || db_row(c,
                  "SELECT state, largest AS largest_json, is_partial, finished_at FROM space_scan"
                  " WHERE space_id = ? AND person_id = :me",
                  IN(space->id), scan)
        || recover_from(c, E_NOT_FOUND);
}

/* It is not retried: whoever asked sees that it failed, and can ask again. */
static bool run_scan(struct ctx *c, int64_t id)
{
    json_t *arguments, *found;

    if (!db_row(c,
                "SELECT kind, name, username AS user FROM space_scan JOIN space ON space.id = space_id"
                " JOIN person ON person.id = person_id WHERE space_scan.id = ?",
                IN(id), &arguments))
        return recover_from(c, E_NOT_FOUND);
    if (!storage_call(c, "storage.scan", arguments, &found)) {
        log_warning("scan of %s: %s", j_text(arguments, "name"), recover(c).message);
        return db_run(c, "UPDATE space_scan SET state = 'failed' WHERE id = ?", IN(id));
    }
    return db_run(c,
                  "UPDATE space_scan SET state = 'done', largest = :largest, is_partial = :is_partial,"
                  " finished_at = :now WHERE id = :id",
                  IN(NAMED(largest, j_dump(c, j_get(found, "largest"))), j_bool(found, "is_partial"), id));
}

const struct task_kind scan_task = {"scan_space", "Find what is using someone's space", &scan_lane, .run = run_scan};
