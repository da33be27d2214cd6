#include "server/groups/members.h"

#include "agent/client.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/groups/invitations.h"
#include "server/http/site.h"
#include "server/stay/stay.h"

struct groups_policy groups_policy;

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
    return db_one(c, "SELECT name, id IN (SELECT team_id FROM member WHERE person_id = ?) FROM team WHERE id = ?",
                  IN(person_id, team_id), OUT(name, is_member));
}

bool members_check_can_join(struct ctx *c, int64_t team_id, int64_t person_id)
{
    struct person person;
    const char *name;
    bool is_member;

    return people_get(c, person_id, &person) && look_up(c, team_id, person_id, &name, &is_member)
        && (!is_member || fail(c, E_CONFLICT, "%s is already in %s.", person.username, name))
        && (person.home || fail(c, E_CONFLICT, "%s has no account on the cluster.", person.username))
        && (text_equal(person.state, "active")
            || fail(c, E_CONFLICT, "The account %s is %s.", person.username, person.state))
        && groups_check_is_open(c, team_id);
}

static bool sync_later(struct ctx *c, int64_t team_id, int64_t person_id)
{
    int64_t id;

    return db_one(c,
                  "INSERT INTO member_change (team_id, person_id) VALUES (?, ?)"
                  " ON CONFLICT DO UPDATE SET led_until_closed = 0 RETURNING id",
                  IN(team_id, person_id), OUT(&id))
        && task_add(c, &sync_member_task, id);
}

static bool withdraw_request_to_join(struct ctx *c, int64_t team_id, int64_t person_id)
{
    struct request_row request;
    int64_t id;

    if (!db_one(c, "SELECT id FROM request WHERE kind = 'join' AND state = 'pending' AND team_id = ? AND person_id = ?",
                IN(team_id, person_id), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return requests_get(c, id, &request) && requests_withdraw(c, &request, "");
}

/* However they came in, the other ways are no longer needed. */
bool members_add(struct ctx *c, int64_t team_id, int64_t person_id)
{
    return members_check_can_join(c, team_id, person_id) && groups_add_member(c, team_id, person_id, "member")
        && db_run(c, "DELETE FROM invitation WHERE team_id = ? AND email = (SELECT email FROM person WHERE id = ?)",
                  IN(team_id, person_id))
        && withdraw_request_to_join(c, team_id, person_id) && sync_later(c, team_id, person_id);
}

bool members_drop(struct ctx *c, int64_t team_id, int64_t person_id)
{
    struct person person;
    const char *name;
    bool is_member;

    return people_get(c, person_id, &person) && look_up(c, team_id, person_id, &name, &is_member)
        && db_run(c, "DELETE FROM member WHERE team_id = ? AND person_id = ?", IN(team_id, person_id))
        && db_run(c, "DELETE FROM invitation WHERE team_id = ? AND email = ?", IN(team_id, person.email))
        && invitations_end_stale(c, person_id) && audit(c, "group.member_removed", name, person.username)
        && sync_later(c, team_id, person_id);
}

static bool find_member(struct ctx *c, const struct group *group, const char *username, struct person *person,
                        const char **role)
{
    int64_t id;

    return (db_one(c,
                   "SELECT person_id, role FROM member JOIN person ON person.id = person_id"
                   " WHERE team_id = ? AND username = ?",
                   IN(group->id, username), OUT(&id, role))
            || not_found(c, "The group has no such member."))
        && people_get(c, id, person);
}

static bool check_keeps_a_lead(struct ctx *c, const struct group *group, const struct person *person, const char *role)
{
    return !text_equal(role, "lead")
        || db_one(c,
                  "SELECT 1 FROM member JOIN person ON person.id = person_id"
                  " WHERE team_id = ? AND role = 'lead' AND state = 'active' AND person_id <> ?",
                  IN(group->id, person->id), OUT())
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_CONFLICT,
                    "%s is the only lead of %s, not counting any who are suspended. Name another lead first.",
                    person->username, group->name));
}

static bool tell_of_removal(struct ctx *c, const struct group *group, const struct person *person)
{
    if (person->id == c->actor.id)
        return groups_mail_leads(c, group->id, text_format(c, "%s has left %s", person->username, group->name),
                                 site_link(c, "/groups/%s", group->name));
    return people_mail(c, person->id, text_format(c, "You are no longer in %s", group->name),
                       text_format(c,
                                   "%s has removed you from the group %s. Any jobs of yours in it are cancelled. "
                                   "Your account and your files stay.\n\nYour groups:\n%s",
                                   c->actor.name, group->name, site_link(c, "/groups")));
}

bool members_remove(struct ctx *c, const struct group *group, const char *username)
{
    struct person person;
    const char *role;

    if (!find_member(c, group, username, &person, &role))
        return false;
    if (person.id != c->actor.id && !(text_equal(role, "member") ? group->can_manage : group->can_appoint))
        return fail(c, E_FORBIDDEN, "Only %s can remove a %s.",
                    text_equal(role, "member") ? "a lead or a deputy" : "a lead", role);
    if (text_equal(person.state, "provisioning"))
        return fail(c, E_CONFLICT, "The account of %s is still being made. Try again when it is ready.", username);
    return check_keeps_a_lead(c, group, &person, role) && members_drop(c, group->id, person.id)
        && tell_of_removal(c, group, &person);
}

bool members_set_role(struct ctx *c, const struct group *group, const char *username, const char *role)
{
    struct person person;
    const char *old_role;

    if (!group->can_appoint)
        return fail(c, E_FORBIDDEN, "Only a lead can change someone's role.");
    if (!text_equal(role, "member") && !text_equal(role, "deputy") && !text_equal(role, "lead"))
        return fail_field(c, "role", "The role must be member, deputy or lead.");
    if (!find_member(c, group, username, &person, &old_role))
        return false;
    if (text_equal(role, old_role))
        return true;

    const char *news = text_format(c, "You are now a %s of %s", role, group->name);
    return check_keeps_a_lead(c, group, &person, old_role)
        && db_run(c, "UPDATE member SET role = ? WHERE team_id = ? AND person_id = ?", IN(role, group->id, person.id))
        && invitations_end_stale(c, person.id)
        && audit(c, "group.role_changed", group->name, text_format(c, "%s as %s", username, role))
        && (person.id == c->actor.id
            || people_mail(c, person.id, news,
                           text_format(c, "%s, as %s has decided.\n\n%s", news, c->actor.name,
                                       site_link(c, "/groups/%s", group->name))));
}

static bool take_out(struct ctx *c, const char *group, int64_t person_id)
{
    struct person person;

    if (!people_get(c, person_id, &person))
        return false;

    json_t *pair = OBJECT(c, {"user", J(person.username)}, {"group", J(group)});
    if (agent_call(c, "member.remove", pair, NULL))
        return true;
    /* They have left the Unix group by now, but Slurm keeps an association while it has jobs. */
    return recover_from(c, E_UNAVAILABLE) && task_add(c, &block_person_task, person_id)
        && agent_call(c, "user.cancel_jobs", pair, NULL) && agent_call(c, "member.remove", pair, NULL);
}

bool members_sync(struct ctx *c, int64_t team_id, int64_t person_id)
{
    const char *name;
    bool is_member;

    if (!look_up(c, team_id, person_id, &name, &is_member))
        return false;
    /* A block from an earlier removal may have to be lifted. */
    return is_member ? groups_ensure_member(c, team_id, person_id) && task_add(c, &block_person_task, person_id)
                     : take_out(c, name, person_id);
}

static bool sync_member(struct ctx *c, int64_t id)
{
    int64_t team_id, person_id;

    if (!db_one(c, "SELECT team_id, person_id FROM member_change WHERE id = ?", IN(id), OUT(&team_id, &person_id)))
        return recover_from(c, E_NOT_FOUND);
    return members_sync(c, team_id, person_id);
}

static bool report_failure(struct ctx *c, int64_t id, const char *cause)
{
    return people_mail_admins(c, "A change of a group's members has failed",
                              text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

const struct task_kind sync_member_task = {
    "sync_member",      "Add or remove a member", LANE_CLUSTER,
    .run = sync_member, .failed = report_failure, .never_tires = true,
};
