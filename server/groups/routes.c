#include "db/db.h"
#include "server/feature.h"
#include "server/groups/handlers.h"
#include "server/groups/invitations.h"
#include "server/stay/stay.h"

/* Everyone sees a group's name and size. Only these see who is in it. */
#define MAY_OPEN_TEAM "(:admin OR team.id IN " MY_TEAMS ")"
#define STANDING                                                                                                       \
    "(gid IS NOT NULL AND NOT EXISTS (SELECT 1 FROM task WHERE kind = 'sync_group' AND subject_id = team.id))"         \
    " AS is_ready, (SELECT ends_at FROM term WHERE team_id = team.id AND " MAY_OPEN_TEAM                               \
    ") AS ends_at, " TEAM_IS_ENDED                                                                                     \
    " AS is_ended, (SELECT role FROM member WHERE team_id = team.id AND person_id = :me) AS my_role"

/* What waits for the actor: invitations, and requests that they decide as a lead. */
static bool count_waiting(struct ctx *c, int64_t *count)
{
    return db_one(c,
                  "SELECT (SELECT count(*) FROM " OPEN_INVITATIONS " WHERE " INVITATION_IS_MINE ")"
                  " + (SELECT count(*) FROM request WHERE team_id IN " TEAMS_I_LEAD
                  " AND state = 'pending' AND (kind = 'join' OR (kind = 'access' AND NOT ?)))",
                  IN(groups_policy.new_people_need_admin), OUT(count));
}

static bool list_groups(struct ctx *c, struct request *r)
{
    json_t *groups, *invitations;
    struct person me;

    if (!people_get(c, c->actor.id, &me)
        || !db_rows(
            c,
            "SELECT invitation.id, team.name AS 'group', inviter.full_name AS inviter_name FROM " OPEN_INVITATIONS
            " WHERE " INVITATION_IS_MINE " ORDER BY invitation.id",
            IN(), &invitations)
        || !db_rows(c,
                    "SELECT name, (SELECT count(*) FROM member WHERE team_id = team.id) AS member_count, " STANDING
                    ", " MAY_OPEN_TEAM " AS can_open, id IN (SELECT team_id FROM request WHERE person_id = :me"
                    " AND kind = 'join' AND state = 'pending') AS has_asked, (SELECT count(*) FROM request"
                    " WHERE team_id = team.id AND state = 'pending' AND kind IN ('join', 'access')"
                    " AND (:admin OR team.id IN " TEAMS_I_LEAD ")) AS waiting_count"
                    " FROM team ORDER BY my_role IS NULL, name",
                    IN(), &groups))
        return false;
    j_set(r->view, "invitations", invitations);
    j_set(r->view, "can_join", (bool)me.home);
    return reply_whole_list(r, groups);
}

static bool add_newcomers(struct ctx *c, struct request *r, const struct group *group, json_t *value)
{
    json_t *invitations, *requests;

    if (!db_rows(c,
                 "SELECT invitation.id, team.name AS 'group', inviter.username AS invited_by, invitation.email,"
                 " invitation.expires_at FROM " OPEN_INVITATIONS " WHERE team.id = ? ORDER BY invitation.email",
                 IN(group->id), &invitations)
        || !db_rows(
            c,
            "SELECT request.id, full_name, username, reason, request.created_at, kind = 'access' AS is_new,"
            " (:admin OR kind = 'join' OR NOT ?) AS can_decide FROM request JOIN person ON person.id = person_id"
            " WHERE team_id = ? AND request.state = 'pending' AND kind IN ('join', 'access') ORDER BY request.id",
            IN(groups_policy.new_people_need_admin, group->id), &requests))
        return false;
    j_set(value, "invitations", invitations);
    j_set(r->view, "requests", requests);
    return true;
}

static bool show_group(struct ctx *c, struct request *r)
{
    struct group group;
    json_t *value, *members;
    bool is_syncing;

    if (!members_find_group(c, path_text(r, "name"), &group)
        || !db_row(c, "SELECT name, gid, created_at, " STANDING " FROM team WHERE id = ?", IN(group.id), &value)
        || !db_rows(c,
                    "SELECT username, full_name, role, iif(?, state, NULL) AS state, person_id <> :me"
                    " AND iif(role = 'member', ?, ?) AS can_remove FROM member JOIN person ON person.id = person_id"
                    " WHERE team_id = ? ORDER BY role <> 'lead', role, username",
                    IN(group.can_manage, group.can_manage, group.can_appoint, group.id), &members)
        || !db_one(c, "SELECT count(*) FROM member_change WHERE team_id = ? AND " CHANGE_IS_SYNCING, IN(group.id),
                   OUT(&is_syncing)))
        return false;
    j_set(value, "members", members);
    j_set(value, "is_syncing", is_syncing);
    j_set(r->view, "last_day",
          j_text(value, "ends_at") ? text_from(c, j_text(value, "ends_at"), strlen("2030-12-31")) : NULL);
    j_set(r->view, "can_manage", group.can_manage);
    j_set(r->view, "can_appoint", group.can_appoint);
    j_set(r->view, "needs_admin", groups_policy.new_people_need_admin);
    return (!group.can_manage || add_newcomers(c, r, &group, value)) && reply_value(r, value);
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
    int64_t id, ends_at;

    return input_new_name(r, "name", &name) && input_lead(c, r, &lead) && input_future(r, "until", &ends_at)
        && tx_begin(c)
        && tx_end(c, groups_add(c, name, &id) && groups_add_member(c, id, lead.id, "lead")
                         && task_add(c, &sync_group_task, id) && (!ends_at || stay_set_group_end(c, id, ends_at)))
        && reply_created(r, OBJECT(c, {"name", J(name)}), text_format(c, "/groups/%s", name),
                         "The group is being set up.");
}

#define ON_GROUP_PAGE .form = "/groups/:name", .scope = SCOPE_REQUESTS

static const struct route routes[] = {
    {GET, "/groups", SIGNED_IN, list_groups, "groups/index", .menu = "Groups", .badge = count_waiting},
    {POST, "/groups", ADMIN, create_group, .form = "/groups", .scope = SCOPE_ADMIN, .pool = WAITS},
    {GET, "/groups/:name", SIGNED_IN, show_group, "groups/show"},
    {POST, "/groups/:name/members", ADMIN, add_member, .form = "/groups/:name", .scope = SCOPE_ADMIN},
    {POST, "/groups/:name/members/:user", SIGNED_IN, set_role, ON_GROUP_PAGE},
    {DELETE, "/groups/:name/members/:user", SIGNED_IN, remove_member, ON_GROUP_PAGE},
    {POST, "/groups/:name/invitations", SIGNED_IN, invite, ON_GROUP_PAGE},
    {DELETE, "/groups/:name/invitations/:id", SIGNED_IN, withdraw_invitation, ON_GROUP_PAGE},
    {GET, "/invitations", SIGNED_IN, list_invitations},
    {POST, "/invitations/:id/accept", SIGNED_IN, accept_invitation, .form = "/groups", .scope = SCOPE_REQUESTS},
    {POST, "/invitations/:id/decline", SIGNED_IN, decline_invitation, .form = "/groups", .scope = SCOPE_REQUESTS},
    {GET, "/join-group", SIGNED_IN, show_join_form, "groups/join", .is_page_only = true},
    {POST, "/join-group", SIGNED_IN, ask_to_join, .form = "/join-group", .is_page_only = true},
    {0},
};

static const struct setting settings[] = {
    {"groups", "new_people_need_admin", setting_switch, &groups_policy.new_people_need_admin, "yes"},
    {0},
};

const struct feature groups_feature = {settings, routes, .tasks = TASKS(&sync_group_task, &sync_member_task),
                                       .request_kinds = REQUEST_KINDS(&join_kind)};
