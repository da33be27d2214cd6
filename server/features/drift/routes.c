#include "db/db.h"
#include "server/core/http/route.h"
#include "server/core/portal/feature.h"
#include "server/features/drift/drift.h"

static void explain(struct ctx *c, struct table *rows)
{
    table_add_column(c, rows, "place");
    table_add_column(c, rows, "problem");
    table_add_column(c, rows, "remedy");
    for (size_t i = 0; i < rows->row_count; i++) {
        const char *name = table_cell(rows, i, "kind")->text;
        const struct drift_kind *kind = drift_kind_named(name);
        bool can_repair = table_cell(rows, i, "can_repair")->integer;

        *table_cell(rows, i, "place") = cell_text(kind ? kind->place : "");
        *table_cell(rows, i, "problem") = cell_text(kind ? kind->problem : name);
        *table_cell(rows, i, "remedy") = cell_text(kind ? or_empty(can_repair ? kind->repair : kind->advice) : "");
    }
}

static bool count_repairable(struct ctx *c, int64_t *count)
{
    return db_one(c, "SELECT count(*) FROM drift WHERE can_repair", IN(), OUT(count));
}

static bool read_status(struct ctx *c, json_t **status)
{
    bool is_checking = drift_is_checking(); /* first, so that the rows are at least as new */

    if (!db_row(c,
                "SELECT checked_at, is_partial, cause, (SELECT count(*) FROM drift) AS differences,"
                " (SELECT count(*) FROM drift WHERE can_repair) AS repairable FROM drift_check",
                IN(), status))
        return false;
    j_set(*status, "is_checking", is_checking);
    return true;
}

static bool list_drift(struct ctx *c, struct request *r)
{
    struct table rows;
    json_t *status;
    int64_t before;

    if (!input_cursor(r, &before) || !read_status(c, &status)
        || !db_table(c,
                     "SELECT drift.id AS cursor, drift.id, drift.kind, nullif(username, '') AS username,"
                     " nullif(group_name, '') AS \"group\", can_repair, found_at,"
                     " task.state IS 'pending' AS is_repairing, error AS cause FROM drift"
                     " LEFT JOIN task_progress task ON task.kind = :name AND subject_id = drift.id"
                     " WHERE cursor < :before" LIST_ORDER,
                     IN(repair_drift_task.name, before), &rows))
        return false;
    explain(c, &rows);
    json_object_update(r->view, status);
    return reply_list(r, rows);
}

static bool show_status(struct ctx *c, struct request *r)
{
    json_t *status;

    return read_status(c, &status) && reply_value(r, status);
}

static bool check_now(struct ctx *c, struct request *r)
{
    drift_ask_for_check();
    return reply_done(r, "/drift", NULL);
}

static bool repair_one(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && (id || fail(c, E_NOT_FOUND, "There is no such difference.")) && tx_begin(c)
        && tx_end(c, drift_repair(c, id)) && reply_done(r, "/drift", "The repair has begun.");
}

static bool repair_all(struct ctx *c, struct request *r)
{
    return tx_begin(c) && tx_end(c, drift_repair(c, 0)) && reply_done(r, "/drift", "The repairs have begun.");
}

static const struct route routes[] = {
    {GET, "/drift", ADMIN, list_drift, "drift/drift", .menu = "Drift", .badge = count_repairable},
    {GET, "/drift/check", ADMIN, show_status},
    {POST, "/drift/check", ADMIN, check_now, .form = "/drift", .scope = &admin_scope},
    {POST, "/drift/repair", ADMIN, repair_all, .form = "/drift", .scope = &admin_scope},
    {POST, "/drift/:id/repair", ADMIN, repair_one, .form = "/drift", .scope = &admin_scope},
    {0},
};

static bool forget_limits(struct ctx *c, const char *group, bool *had_drifted)
{
    return db_run(c, "DELETE FROM drift WHERE kind = 'limits_changed' AND group_name = ?", IN(group))
        && db_has_changed(c, had_drifted);
}

const struct feature drift_feature = {.routes = routes,
                                      .limits_saved = forget_limits,
                                      .tasks = TASKS(&repair_drift_task),
                                      .workers = WORKERS(&drift_checker)};
