#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/people.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"
#include "server/features/groups/groups.h"
#include "server/features/groups/handlers.h"
#include "server/features/groups/membership.h"
#include "server/features/lifecycle/lifecycle.h"

/* What waits for the actor: invitations, and requests that they decide as a lead. */
static bool count_waiting(struct ctx *c, int64_t *count)
{
    return db_one(c,
                  "SELECT (SELECT count(*) FROM open_invitation WHERE is_mine) + (SELECT count(*) FROM led_team"
                  " CROSS JOIN request USING (team_id) WHERE state = 'pending' AND (kind = 'join' OR (kind = 'access'"
                  " AND NOT ?)))",
                  IN(groups_policy.new_people_need_admin), OUT(count));
}

static bool list_groups(struct ctx *c, struct request *r)
{
    json_t *invitations;
    struct table groups;
    struct person me;

    if (!people_get(c, c->actor.id, &me)
        || !db_rows(c, "SELECT id, \"group\", inviter_name FROM open_invitation WHERE is_mine ORDER BY id", IN(),
                    &invitations)
        || !db_table(c,
                     "SELECT name, (SELECT count(*) FROM member WHERE team_id = team.id) AS member_count, is_ready,"
                     " ends_at, is_ended, my_role, can_open, id IN (SELECT team_id FROM request WHERE person_id = :me"
                     " AND kind = 'join' AND state = 'pending') AS has_asked, (SELECT count(*) FROM request"
                     " WHERE team_id = team.id AND state = 'pending' AND kind IN ('join', 'access') AND (:admin"
                     " OR team.id IN led_team)) AS waiting_count FROM team_status team ORDER BY my_role IS NULL, name",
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
                 "SELECT id, \"group\", invited_by, email, expires_at FROM open_invitation WHERE team_id = ?"
                 " ORDER BY email",
                 IN(group->id), &invitations)
        || !db_rows(c,
                    "SELECT request.id, full_name, username, reason, request.created_at, kind = 'access' AS is_new,"
                    " (:admin OR kind = 'join' OR NOT :new_people_need_admin) AS can_decide FROM request"
                    " JOIN person ON person.id = person_id WHERE team_id = :id AND request.state = 'pending'"
                    " AND kind IN ('join', 'access') ORDER BY request.id",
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
        || !db_row(c,
                   "SELECT name, nullif(gid, 0) AS gid, iif(gid, coalesce(unix_group, name), NULL) AS unix_group,"
                   " created_at, is_ready, ends_at, is_ended, my_role FROM team_status WHERE id = ?",
                   IN(group.id), &value)
        || !db_rows(c,
                    "SELECT username, full_name, role, iif(:can_manage, state, NULL) AS state, person_id <> :me"
                    " AND iif(role = 'member', :can_manage, :can_appoint) AS can_remove FROM member"
                    " JOIN person ON person.id = person_id WHERE team_id = :id ORDER BY role <> 'lead', role,"
                    " username",
                    IN(group.can_manage, group.can_appoint, group.id), &members)
        || !db_one(c, "SELECT count(*) FROM syncing_member WHERE team_id = ?", IN(group.id), OUT(&is_syncing)))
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
                         && task_add(c, &sync_group_task, id) && (!ends_at || expiry_set_for_group(c, id, ends_at)))
        && reply_created(r, OBJECT(c, {"name", J(name)}), text_format(c, "/groups/%s", name),
                         "The group is being set up.");
}

#define ON_GROUP_PAGE .form = "/groups/:name", .scope = &requests_scope

static const struct route routes[] = {
    {GET, "/groups", SIGNED_IN, list_groups, "groups/index", .menu = "Groups", .menu_group = MENU_TEAM,
     .badge = count_waiting},
    {POST, "/groups", ADMIN, create_group, .form = "/groups", .scope = &admin_scope, .pool = WAITS},
    {GET, "/groups/:name", SIGNED_IN, show_group, "groups/show"},
    {POST, "/groups/:name/members", ADMIN, add_member, .form = "/groups/:name", .scope = &admin_scope},
    {POST, "/groups/:name/members/:user", SIGNED_IN, set_role, ON_GROUP_PAGE},
    {DELETE, "/groups/:name/members/:user", SIGNED_IN, remove_member, ON_GROUP_PAGE},
    {POST, "/groups/:name/invitations", SIGNED_IN, invite, ON_GROUP_PAGE},
    {DELETE, "/groups/:name/invitations/:id", SIGNED_IN, withdraw_invitation, ON_GROUP_PAGE},
    {GET, "/invitations", SIGNED_IN, list_invitations},
    {POST, "/invitations/:id/accept", SIGNED_IN, accept_invitation, .form = "/groups", .scope = &requests_scope},
    {POST, "/invitations/:id/decline", SIGNED_IN, decline_invitation, .form = "/groups", .scope = &requests_scope},
    {GET, "/join-group", SIGNED_IN, show_join_form, "groups/join", .is_page_only = true},
    {POST, "/join-group", SIGNED_IN, ask_to_join, .form = "/join-group", .is_page_only = true},
    {0},
};

static const struct setting settings[] = {
    {"groups", "new_people_need_admin", setting_switch, &groups_policy.new_people_need_admin, "yes"},
    {0},
};

const struct feature groups_feature = {
    settings,
    routes,
    .request_kinds = REQUEST_KINDS(&join_kind),
    .person_changed = groups_follow_person,
    .member_changed = groups_follow_member,
};
