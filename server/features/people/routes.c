#include "db/db.h"
#include "server/core/portal/feature.h"
#include "server/features/people/details.h"

enum { MAX_IDLE_DAYS = 36500 };

static int64_t idle_seconds;

static bool list_users(struct ctx *c, struct request *r)
{
    int64_t before, idle_days = idle_seconds / DAY;
    const char *search, *show;
    struct table rows;

    if (!input_line(r, "search", OPTIONAL, 100, &search) || !input_line(r, "show", OPTIONAL, 20, &show)
        || !input_int(r, "idle_days", &idle_days) || !input_cursor(r, &before))
        return false;
    if (*show && !text_has_word("idle ending suspended closed admins", show))
        return fail_field(c, "show", "Show must be idle, ending, suspended, closed or admins.");
    if (idle_days > MAX_IDLE_DAYS)
        return fail_field(c, "idle_days", "Idle days may be at most %d.", MAX_IDLE_DAYS);
    j_set(r->view, "idle_days", text_of_int(c, idle_days));
    return db_table(c,
                    "SELECT * FROM visible_person person WHERE cursor < :before"
                    " AND has_text(username || ' ' || full_name || ' ' || email, :search) AND CASE :show"
                    " WHEN '' THEN true WHEN 'admins' THEN is_admin WHEN 'ending' THEN ends_at < :now + 30 * 86400"
                    " AND state <> 'closed' WHEN 'idle' THEN state = 'active' AND coalesce(last_active_at,"
                    " person.created_at) < :now - :idle_days * 86400 ELSE state = :show END" LIST_ORDER,
                    IN(before, search, show, idle_days), &rows)
        && reply_list(r, rows);
}

/* The work that a change of state sets off, for as long as it is not done. */
static bool add_progress(struct ctx *c, struct request *r, int64_t id, json_t *user)
{
    json_t *tasks;

    if (!db_rows(c,
                 "SELECT kind, max(error) AS error FROM task_progress task WHERE subject_id = ?"
                 " AND kind IN ('block_person', 'revoke_keys', 'publish_keys', 'end_sessions')"
                 " GROUP BY kind = 'block_person'",
                 IN(id), &tasks))
        return false;
    j_set(user, "is_syncing", (bool)json_array_size(tasks));
    j_set(r->view, "tasks", c->actor.is_admin ? tasks : NULL);
    return true;
}

static bool show_user(struct ctx *c, struct request *r)
{
    json_t *user, *suspension = NULL;

    if (!db_row(c, "SELECT * FROM visible_person WHERE username = ?", IN(path_text(r, "name")), &user))
        return not_found(c, "There is no such person.");

    int64_t id = j_int(user, "cursor");
    if (!db_row(c,
                "SELECT reason, (SELECT username FROM person WHERE id = actor_id) AS 'by', created_at"
                " FROM suspension WHERE person_id = ?",
                IN(id), &suspension)
        && !recover_from(c, E_NOT_FOUND))
        return false;
    json_object_del(user, "cursor");
    j_set(user, "suspension", suspension);
    j_set(r->view, "is_mine", (bool)(id == c->actor.id));
    j_set(r->view, "last_day",
          j_text(user, "ends_at") ? text_from(c, j_text(user, "ends_at"), strlen("2030-12-31")) : NULL);
    return add_progress(c, r, id, user) && reply_value(r, user);
}

static const struct route routes[] = {
    {GET, "/users", ADMIN, list_users, "people/users", .menu = "People"},
    {GET, "/users/:name", SIGNED_IN, show_user, "people/user"},
    {GET, "/users/:name/details", ADMIN, show_details_form, "people/details", .is_page_only = true},
    {POST, "/users/:name/details", ADMIN, correct_details, .form = "/users/:name/details", .scope = &admin_scope,
     .pool = HASHES, .needs_recent_sign_in = true},
    {0},
};

static const struct setting settings[] = {{"people", "idle_after", setting_duration, &idle_seconds, "90d"}, {0}};

const struct feature people_feature = {settings, routes};
