/* What an admin needs to see the portal's own work: the audit log, the tasks that are stuck, and a health check. */
#include "db/db.h"
#include "server/feature.h"

/* SQL: the page of what a row of `audit` is about, or NULL. */
#define AUDIT_LINK                                                                                                     \
    "CASE substr(action, 1, instr(action, '.') - 1) WHEN 'request' THEN '/requests/' || substr(subject, 9)"            \
    " WHEN 'job' THEN iif(subject GLOB 'job [0-9]*', '/jobs/' || substr(subject, 5), NULL)"                            \
    " WHEN 'group' THEN (SELECT '/groups/' || name FROM team WHERE name = subject)"                                    \
    " WHEN 'model' THEN (SELECT '/models/' || model.id FROM model WHERE repo = subject AND state = 'ready')"           \
    " ELSE coalesce((SELECT '/users/' || username FROM person WHERE username = subject AND state <> 'lapsed'),"        \
    " (SELECT '/storage/' || space.id FROM space WHERE kind = substr(subject, 1, instr(subject, ' ') - 1)"             \
    " AND name = substr(subject, instr(subject, ' ') + 1))) END"

/* SQL: whom or what a row of `task` concerns, or NULL. */
#define TASK_SUBJECT                                                                                                        \
    "CASE WHEN kind IN ('block_person', 'end_sessions', 'publish_keys', 'revoke_keys')"                                     \
    " THEN (SELECT username FROM person WHERE person.id = subject_id)"                                                      \
    " WHEN kind IN ('block_group', 'sync_group', 'sync_allowance') THEN (SELECT name FROM team WHERE team.id = subject_id)" \
    " WHEN kind = 'sync_member' THEN (SELECT username || ' in ' || name FROM member_change JOIN person"                     \
    " ON person.id = person_id JOIN team ON team.id = team_id WHERE member_change.id = subject_id)"                         \
    " WHEN kind GLOB 'apply_*' OR kind IN ('download_model', 'discard_download', 'slack_post')"                             \
    " THEN (SELECT summary FROM request WHERE request.id = subject_id)"                                                     \
    " WHEN kind GLOB 'send_*' THEN (SELECT recipient FROM message WHERE message.id = subject_id)"                           \
    " WHEN kind IN ('sync_home', 'sync_folder', 'follow_base_quota', 'spread_members', 'delete_folder')"                    \
    " THEN (SELECT space.kind || ' ' || name FROM space WHERE space.id = subject_id)"                                       \
    " WHEN kind IN ('set_model_readers', 'remove_model') THEN (SELECT repo FROM model WHERE model.id = subject_id)"         \
    " WHEN kind = 'repair_drift' THEN (SELECT trim(username || ' ' || group_name) FROM drift WHERE drift.id = subject_id)"  \
    " WHEN kind = 'stop_app' THEN (SELECT name || ' of ' || username FROM app JOIN person ON person.id = person_id"         \
    " WHERE app.id = subject_id) END"

static bool search_audit(struct ctx *c, struct request *r)
{
    const char *search;
    int64_t before;
    json_t *rows;

    /* Every word must occur somewhere in the row. A number must be what the row is about, not part of a date. */
    if (!input_line(r, "search", OPTIONAL, 200, &search) || !input_cursor(r, &before)
        || !db_rows(
            c,
            "SELECT id AS cursor, created_at, actor, address, action, subject, detail, " AUDIT_LINK
            " AS link FROM audit WHERE cursor < ? AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE NOT"
            " iif(value GLOB '*[^0-9]*', has_text(actor || ' ' || address || ' ' || action || ' ' || subject || ' ' || detail, value),"
            " instr(' ' || subject || ' ', ' ' || value || ' ') OR detail IN (value, 'request ' || value)))" LIST_ORDER,
            IN(before, j_dump(c, j_split(c, search, ' '))), &rows))
        return false;
    return reply_list(r, rows);
}

static bool list_tasks(struct ctx *c, struct request *r)
{
    json_t *rows, *row;
    int64_t before;
    size_t i;

    if (!input_cursor(r, &before)
        || !db_rows(c,
                    "SELECT id AS cursor, id, kind, subject_id, " TASK_SUBJECT
                    " AS subject, state, attempts, error AS cause, queued_at,"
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
