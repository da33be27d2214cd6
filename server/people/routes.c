#include "db/db.h"
#include "server/feature.h"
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

static const struct route routes[] = {
    {GET, "/users", ADMIN, list_users, "people/users", .menu = "People"},
    {GET, "/users/:name", SIGNED_IN, show_user, "people/user"},
    {0},
};

const struct feature people_feature = {.routes = routes};
