#include "server/core/accounts/members.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"

bool members_find_group(struct ctx *c, const char *name, struct group *group)
{
    if (!db_one(c,
                "SELECT team.id, name, role FROM team LEFT JOIN member ON team_id = team.id AND person_id = :me"
                " WHERE name = ? AND (:admin OR role IS NOT NULL)",
                IN(name), OUT(&group->id, &group->name, &group->my_role)))
        return not_found(c, "There is no such group among yours.");
    group->can_appoint = c->actor.is_admin || text_equal(group->my_role, "lead");
    group->can_manage = group->can_appoint || text_equal(group->my_role, "deputy");
    return true;
}

bool members_find_managed(struct ctx *c, const char *name, struct group *group)
{
    return members_find_group(c, name, group)
        && (group->can_manage || fail(c, E_FORBIDDEN, "This is for the group's leads and deputies."));
}

static bool look_up(struct ctx *c, int64_t team_id, int64_t person_id, const char **name, bool *is_member)
{
    return db_one(c,
                  "SELECT name, id IN (SELECT team_id FROM member WHERE person_id = :person_id) FROM team"
                  " WHERE id = :team_id",
                  IN(person_id, team_id), OUT(name, is_member));
}

static bool sync_later(struct ctx *c, int64_t team_id, int64_t person_id)
{
    int64_t id;

    return db_one(c,
                  "INSERT INTO member_change (team_id, person_id) VALUES (:team_id, :person_id)"
                  " ON CONFLICT DO UPDATE SET led_until_closed = 0 RETURNING id",
                  IN(team_id, person_id), OUT(&id))
        && task_add(c, &sync_member_task, id);
}

bool members_join(struct ctx *c, int64_t team_id, int64_t person_id)
{
    return groups_add_member(c, team_id, person_id, "member")
        && events_member_changed(c, team_id, person_id, MEMBER_ADDED) && sync_later(c, team_id, person_id);
}

bool members_change_role(struct ctx *c, const struct group *group, const struct person *person, const char *role)
{
    return db_run(c, "UPDATE member SET role = :role WHERE team_id = :group_id AND person_id = :person_id",
                  IN(role, group->id, person->id))
        && events_member_changed(c, group->id, person->id, ROLE_CHANGED)
        && audit(c, "group.role_changed", group->name, text_format(c, "%s as %s", person->username, role));
}

bool members_drop(struct ctx *c, int64_t team_id, int64_t person_id)
{
    struct person person;
    const char *name;
    bool is_member;

    return people_get(c, person_id, &person) && look_up(c, team_id, person_id, &name, &is_member)
        && db_run(c, "DELETE FROM member WHERE team_id = :team_id AND person_id = :person_id", IN(team_id, person_id))
        && events_member_changed(c, team_id, person_id, MEMBER_REMOVED)
        && audit(c, "group.member_removed", name, person.username) && sync_later(c, team_id, person_id);
}

bool members_drop_from_all(struct ctx *c, int64_t person_id)
{
    json_t *memberships, *each;
    size_t i;

    if (!db_rows(c, "SELECT team_id, role = 'lead' AS is_lead FROM member WHERE person_id = ?", IN(person_id),
                 &memberships))
        return false;
    json_array_foreach (memberships, i, each)
        if (!members_drop(c, j_int(each, "team_id"), person_id)
            || !db_run(c,
                       "UPDATE member_change SET led_until_closed = :is_lead WHERE team_id = :team_id"
                       " AND person_id = :person_id",
                       IN(j_bool(each, "is_lead"), j_int(each, "team_id"), person_id)))
            return false;
    return true;
}

bool members_forget_led(struct ctx *c, int64_t person_id)
{
    return db_run(c, "UPDATE member_change SET led_until_closed = 0 WHERE person_id = ?", IN(person_id));
}

static bool take_out(struct ctx *c, int64_t team_id, const char *group, int64_t person_id)
{
    struct person person;

    if (!people_get(c, person_id, &person))
        return false;

    json_t *pair = OBJECT(c, {"user", J(person.username)}, {"group", J(group)});
    if (agent_call(c, "member.remove", pair, NULL))
        return true;
    /* They have left the Unix group by now, but Slurm keeps an association while it has jobs. */
    return recover_from(c, E_UNAVAILABLE) && events_member_changed(c, team_id, person_id, ASSOCIATION_BUSY)
        && agent_call(c, "user.cancel_jobs", pair, NULL) && agent_call(c, "member.remove", pair, NULL);
}

bool members_sync(struct ctx *c, int64_t team_id, int64_t person_id)
{
    const char *name;
    bool is_member;

    if (!look_up(c, team_id, person_id, &name, &is_member))
        return false;
    return is_member ? groups_ensure_member(c, team_id, person_id) : take_out(c, team_id, name, person_id);
}

static bool sync_member(struct ctx *c, int64_t id)
{
    int64_t team_id, person_id;

    if (!db_one(c, "SELECT team_id, person_id FROM member_change WHERE id = ?", IN(id), OUT(&team_id, &person_id)))
        return recover_from(c, E_NOT_FOUND);
    return members_sync(c, team_id, person_id);
}

const struct task_kind sync_member_task = {
    "sync_member",
    "Add or remove a member",
    &cluster_lane,
    .run = sync_member,
    .alert = "A change of a group's members has failed",
    .retry_forever = true,
};
