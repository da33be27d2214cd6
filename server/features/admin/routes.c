/* What an admin needs to see the portal's own work: the audit log, the tasks that are stuck, and a health check. */
#include "db/db.h"
#include "server/core/http/route.h"
#include "server/core/portal/feature.h"

static bool search_audit(struct ctx *c, struct request *r)
{
    const char *search;
    int64_t before;
    struct table rows;

    /* Every word must occur somewhere in the row. A number must be what the row is about, not part of a date. */
    if (!input_line(r, "search", OPTIONAL, 200, &search) || !input_cursor(r, &before)
        || !db_table(
            c,
            "SELECT id AS cursor, created_at, actor, address, action, subject, detail, link"
            " FROM linked_audit WHERE cursor < :before AND NOT EXISTS (SELECT 1 FROM json_each(:j_split)"
            " WHERE NOT iif(value GLOB '*[^0-9]*',"
            " has_text(actor || ' ' || address || ' ' || action || ' ' || subject || ' ' || detail, value),"
            " instr(' ' || subject || ' ', ' ' || value || ' ') OR detail IN (value, 'request ' || value)))" LIST_ORDER,
            IN(before, NAMED(j_split, j_dump(c, j_split(c, search, ' ')))), &rows))
        return false;
    return reply_list(r, rows);
}

static bool list_tasks(struct ctx *c, struct request *r)
{
    struct table rows;
    int64_t before;

    if (!input_cursor(r, &before)
        || !db_table(c,
                     "SELECT id AS cursor, id, kind, subject_id, subject, state, attempts, error AS cause, queued_at,"
                     " iif(state = 'pending', run_at, NULL) AS next_try_at FROM named_task WHERE cursor < ?" LIST_ORDER,
                     IN(before), &rows))
        return false;
    table_add_column(c, &rows, "title");
    for (size_t i = 0; i < rows.row_count; i++) {
        const char *name = table_cell(&rows, i, "kind")->text;
        const struct task_kind *kind = task_kind_named(name);

        *table_cell(&rows, i, "title") = cell_text(kind ? kind->title : name);
    }
    return reply_list(r, rows);
}

static bool count_stuck(struct ctx *c, int64_t *count)
{
    return db_one(c, "SELECT count(*) FROM task_progress task WHERE error IS NOT NULL", IN(), OUT(count));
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
    {POST, "/tasks/:id/retry", ADMIN, retry_task, .form = "/tasks", .scope = &admin_scope},
    {GET, "/audit", ADMIN, search_audit, "admin/audit", .menu = "Audit log"},
    {GET, "/healthz", PUBLIC, check_health, .is_page_only = true},
    {0},
};

const struct feature admin_feature = {.routes = routes};
