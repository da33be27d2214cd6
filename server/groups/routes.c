#include "server/groups/groups.h"

#include "db/db.h"
#include "server/feature.h"
#include "server/people/people.h"

/* Everyone sees a group's name and size. Only these see who is in it. */
#define MAY_OPEN_TEAM "(:admin OR team.id IN " MY_TEAMS ")"
#define IS_READY                                                                                                       \
    "(gid IS NOT NULL AND NOT EXISTS (SELECT 1 FROM task WHERE kind = 'sync_group' AND subject_id = team.id))"

static bool list_groups(struct ctx *c, struct request *r)
{
    json_t *groups;

    return db_rows(c,
                   "SELECT name, (SELECT count(*) FROM member WHERE team_id = team.id) AS member_count,"
                   " (SELECT role FROM member WHERE team_id = team.id AND person_id = :me) AS my_role, " IS_READY
                   " AS is_ready, " MAY_OPEN_TEAM " AS can_open FROM team ORDER BY my_role IS NULL, name",
                   IN(), &groups)
        && reply_whole_list(r, groups);
}

static bool show_group(struct ctx *c, struct request *r)
{
    const char *name = path_text(r, "name");
    json_t *group, *members;

    if (!(db_row(c,
                 "SELECT name, gid, " IS_READY " AS is_ready, created_at FROM team WHERE name = ? AND " MAY_OPEN_TEAM,
                 IN(name), &group)
          || not_found(c, "There is no such group among yours."))
        || !db_rows(c,
                    "SELECT username, full_name, role FROM member JOIN person ON person.id = person_id"
                    " JOIN team ON team.id = team_id WHERE name = ? ORDER BY role, username",
                    IN(name), &members))
        return false;
    j_set(group, "members", members);
    return reply_value(r, group);
}

static bool input_lead(struct ctx *c, struct request *r, struct person *lead)
{
    const char *username;

    if (!input_line(r, "lead", REQUIRED, 100, &username))
        return false;
    if (!people_named(c, username, lead))
        return invalid_if_not_found(c, "lead");
    return text_equal(lead->state, "provisioning") || (lead->home && text_equal(lead->state, "active"))
        || fail_field(c, "lead", "%s has no account on the cluster.", username);
}

static bool create_group(struct ctx *c, struct request *r)
{
    struct person lead;
    const char *name;
    int64_t id;

    return input_new_name(r, "name", &name) && input_lead(c, r, &lead) && tx_begin(c)
        && tx_end(c, groups_add(c, name, &id) && groups_add_member(c, id, lead.id, "lead")
                         && task_add(c, &sync_group_task, id))
        && reply_created(r, OBJECT(c, {"name", J(name)}), text_format(c, "/groups/%s", name),
                         "The group is being set up.");
}

static const struct route routes[] = {
    {GET, "/groups", SIGNED_IN, list_groups, "groups/index", .menu = "Groups"},
    {POST, "/groups", ADMIN, create_group, .form = "/groups", .scope = SCOPE_ADMIN, .pool = WAITS},
    {GET, "/groups/:name", SIGNED_IN, show_group, "groups/show"},
    {0},
};

const struct feature groups_feature = {.routes = routes, .tasks = TASKS(&sync_group_task)};
