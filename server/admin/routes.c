/* What an admin needs to see the portal's own work: the audit log, the tasks that are stuck, and a health check. */
#include "db/db.h"
#include "server/feature.h"

static bool search_audit(struct ctx *c, struct request *r)
{
    const char *search;
    int64_t before;
    json_t *rows;

    /* Every word must occur somewhere in the row. */
    return input_line(r, "search", OPTIONAL, 200, &search) && input_cursor(r, &before)
        && db_rows(c,
                   "SELECT id AS cursor, created_at, actor, address, action, subject, detail FROM audit"
                   " WHERE cursor < ? AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE NOT instr(lower(actor || ' ' ||"
                   " address || ' ' || action || ' ' || subject || ' ' || detail), lower(value)))" LIST_ORDER,
                   IN(before, j_dump(c, j_split(c, search, ' '))), &rows)
        && reply_list(r, rows);
}

static bool list_tasks(struct ctx *c, struct request *r)
{
    json_t *rows, *row;
    int64_t before;
    size_t i;

    if (!input_cursor(r, &before)
        || !db_rows(c,
                    "SELECT id AS cursor, id, kind, subject_id, state, attempts, error AS cause, queued_at,"
                    " iif(state = 'pending', run_at, NULL) AS next_try_at FROM task WHERE cursor < ?" LIST_ORDER,
                    IN(before), &rows))
        return false;
    json_array_foreach (rows, i, row) {
        const struct task_kind *kind = task_kind_named(j_text(row, "kind"));

        j_set(row, "title", kind ? kind->title : j_text(row, "kind"));
    }
    return reply_list(r, rows);
}

static bool count_stuck(struct ctx *c, int64_t *count)
{
    return db_one(c, "SELECT count(*) FROM task WHERE error IS NOT NULL", IN(), OUT(count));
}

static bool retry_task(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && task_retry(c, id) && reply_done(r, "/tasks", "Trying again.");
}

static bool check_health(struct ctx *c, struct request *r)
{
    return db_one(c, "SELECT count(*) FROM team", IN(), OUT()) && reply_value(r, OBJECT(c, {"status", J("ok")}));
}

static const struct route routes[] = {
    {GET, "/tasks", ADMIN, list_tasks, "admin/tasks", .menu = "Tasks", .badge = count_stuck},
    {POST, "/tasks/:id/retry", ADMIN, retry_task, .form = "/tasks", .scope = SCOPE_ADMIN},
    {GET, "/audit", ADMIN, search_audit, "admin/audit", .menu = "Audit log"},
    {GET, "/healthz", PUBLIC, check_health, .is_page_only = true},
    {0},
};

const struct feature admin_feature = {.routes = routes};
