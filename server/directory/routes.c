#include "db/db.h"
#include "server/directory/drift.h"
#include "server/directory/import.h"
#include "server/directory/passwords.h"

static void explain(json_t *row)
{
    const struct drift_kind *kind = drift_kind_named(j_text(row, "kind"));

    j_set(row, "place", kind ? kind->place : "");
    j_set(row, "problem", kind ? kind->problem : j_text(row, "kind"));
    j_set(row, "remedy", kind ? or_empty(j_bool(row, "can_repair") ? kind->repair : kind->advice) : "");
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
    json_t *rows, *row, *status;
    int64_t before;
    size_t i;

    if (!input_cursor(r, &before) || !read_status(c, &status)
        || !db_rows(c,
                    "SELECT drift.id AS cursor, drift.id, drift.kind, nullif(username, '') AS username,"
                    " nullif(group_name, '') AS \"group\", can_repair, found_at,"
                    " task.state IS 'pending' AS is_repairing, error AS cause"
                    " FROM drift LEFT JOIN task ON task.kind = ? AND subject_id = drift.id WHERE cursor < ?" LIST_ORDER,
                    IN(repair_drift_task.name, before), &rows))
        return false;
    json_array_foreach (rows, i, row)
        explain(row);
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
    {GET, "/drift", ADMIN, list_drift, "directory/drift", .menu = "Drift", .badge = count_repairable},
    {GET, "/drift/check", ADMIN, show_status},
    {POST, "/drift/check", ADMIN, check_now, .form = "/drift", .scope = SCOPE_ADMIN},
    {POST, "/drift/repair", ADMIN, repair_all, .form = "/drift", .scope = SCOPE_ADMIN},
    {POST, "/drift/:id/repair", ADMIN, repair_one, .form = "/drift", .scope = SCOPE_ADMIN},
    {0},
};

const struct feature directory_feature = {.settings = directory_settings,
                                          .routes = routes,
                                          .commands = import_commands,
                                          .checks = directory_checks,
                                          .tasks = TASKS(&repair_drift_task),
                                          .workers = WORKERS(&drift_checker)};
