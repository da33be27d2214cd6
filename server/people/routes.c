#include "server/people/handlers.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/http/site.h"
#include "server/people/people.h"

#define SELECT_USERS                                                                                                   \
    "SELECT person.id AS cursor, username, full_name, email, state, is_admin, uid, home, person.created_at,"           \
    " (SELECT json_group_array(name) FROM member JOIN team ON team.id = team_id WHERE person_id = person.id)"          \
    " AS groups_json FROM person WHERE " PERSON_IS_CURRENT " AND (:admin OR person.id = :me)"

static bool list_users(struct ctx *c, struct request *r)
{
    const char *search;
    int64_t before;
    json_t *rows;

    return input_line(r, "search", OPTIONAL, 100, &search) && input_cursor(r, &before)
        && db_rows(
               c,
               SELECT_USERS
               " AND cursor < ? AND instr(lower(username || ' ' || full_name || ' ' || email), lower(?))" LIST_ORDER,
               IN(before, search), &rows)
        && reply_list(r, rows);
}

static bool show_user(struct ctx *c, struct request *r)
{
    json_t *user;

    return (db_row(c, SELECT_USERS " AND username = ?", IN(path_text(r, "name")), &user)
            || not_found(c, "There is no such person."))
        && json_object_del(user, "cursor") == 0 && reply_value(r, user);
}

static bool forget_expired(struct ctx *c, void *state)
{
    return db_run(c, "DELETE FROM session WHERE created_at < :now - ?", IN(site.lifetime_seconds))
        && db_run(c, "DELETE FROM link WHERE expires_at < :now", IN())
        && db_run(c, "DELETE FROM throttle WHERE ends_at < :now", IN());
}

static struct worker sweeper = WORKER(.round = forget_expired, .period_ms = 10 * MINUTE * 1000);

static const struct route routes[] = {
    {GET, "/", PUBLIC, show_home, "people/welcome", .is_page_only = true},
    {GET, "/sign-in", PUBLIC, show_page, "people/sign-in", .is_page_only = true},
    {POST, "/sign-in", PUBLIC, sign_in, .form = "/sign-in", .pool = HASHES, .is_page_only = true},
    {POST, "/sign-out", APPLICANT, sign_out, .is_page_only = true},
    {GET, "/forgot-password", PUBLIC, show_page, "people/forgot-password", .is_page_only = true},
    {POST, "/forgot-password", PUBLIC, send_reset_link, .form = "/forgot-password", .is_page_only = true},
    {GET, "/reset-password", PUBLIC, show_reset, "people/reset-password", .is_page_only = true},
    {POST, "/reset-password", PUBLIC, reset_password, .form = "/reset-password", .pool = HASHES, .is_page_only = true},

    {GET, "/account", SIGNED_IN, show_account, "people/account", .menu = "Account"},
    {POST, "/account/password", SIGNED_IN, change_password, .form = "/account", .pool = HASHES, .is_page_only = true},
    {POST, "/account/email", SIGNED_IN, ask_to_change_email, .form = "/account", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {GET, "/confirm-email", PUBLIC, show_email_change, "people/confirm-email", .is_page_only = true},
    {POST, "/confirm-email", PUBLIC, change_email, .form = "/confirm-email", .is_page_only = true},

    {GET, "/users", ADMIN, list_users, "people/users", .menu = "People"},
    {GET, "/users/:name", SIGNED_IN, show_user, "people/user"},
    {0},
};

const struct feature people_feature = {.routes = routes, .workers = WORKERS(&sweeper)};
