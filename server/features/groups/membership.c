#include "server/features/groups/membership.h"

#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/groups/groups.h"
#include "server/features/groups/invitations.h"

bool groups_check_is_open(struct ctx *c, int64_t id)
{
    const char *name;
    bool is_made, is_ended;

    return db_one(c, "SELECT name, gid IS NOT NULL, team.id IN ended_team FROM team WHERE id = ?", IN(id),
                  OUT(&name, &is_made, &is_ended))
        && (is_made || fail(c, E_CONFLICT, "The group %s is still being set up.", name))
        && (!is_ended || fail(c, E_CONFLICT, "The group %s has ended. Nobody can join until it is renewed.", name));
}

struct groups_policy groups_policy;

static bool look_up(struct ctx *c, int64_t team_id, int64_t person_id, const char **name, bool *is_member)
{
    return db_one(c,
                  "SELECT name, id IN (SELECT team_id FROM member WHERE person_id = :person_id) FROM team"
                  " WHERE id = :team_id",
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

static bool withdraw_request_to_join(struct ctx *c, int64_t team_id, int64_t person_id)
{
    struct request_row request;
    int64_t id;

    if (!db_one(c,
                "SELECT id FROM request WHERE kind = 'join' AND state = 'pending' AND team_id = :team_id"
                " AND person_id = :person_id",
                IN(team_id, person_id), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    return requests_get(c, id, &request) && requests_withdraw(c, &request, "");
}

/* However they came in, the other ways are no longer needed. */
bool members_add(struct ctx *c, int64_t team_id, int64_t person_id)
{
    return members_check_can_join(c, team_id, person_id) && members_join(c, team_id, person_id);
}

/* However someone came in, the other ways are no longer needed. */
bool groups_follow_member(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change)
{
    if (change == MEMBER_ADDED)
        return invitations_forget(c, team_id, person_id) && withdraw_request_to_join(c, team_id, person_id);
    if (change == MEMBER_REMOVED)
        return invitations_forget(c, team_id, person_id) && invitations_end_stale(c, person_id);
    return change != ROLE_CHANGED || invitations_end_stale(c, person_id);
}

bool groups_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    return (change != STATE_CHANGED && change != RIGHTS_CHANGED) || invitations_end_stale(c, person_id);
}

static bool find_member(struct ctx *c, const struct group *group, const char *username, struct person *person,
                        const char **role)
{
    int64_t id;

    return (db_one(c,
                   "SELECT person_id, role FROM member JOIN person ON person.id = person_id WHERE team_id = :id"
                   " AND username = :username",
                   IN(group->id, username), OUT(&id, role))
            || not_found(c, "The group has no such member."))
        && people_get(c, id, person);
}

static bool check_keeps_a_lead(struct ctx *c, const struct group *group, const struct person *person, const char *role)
{
    return !text_equal(role, "lead")
        || db_one(c,
                  "SELECT 1 FROM member JOIN person ON person.id = person_id WHERE team_id = :group_id"
                  " AND role = 'lead' AND state = 'active' AND person_id <> :person_id",
                  IN(group->id, person->id), OUT())
        || (recover_from(c, E_NOT_FOUND)
            && fail(c, E_CONFLICT,
                    "%s is the only lead of %s, not counting any who are suspended. Name another lead first.",
                    person->username, group->name));
}

static bool tell_of_removal(struct ctx *c, const struct group *group, const struct person *person)
{
    if (person->id == c->actor.id)
        return message_leads(c, group->id, text_format(c, "%s has left %s", person->username, group->name),
                             site_link(c, "/groups/%s", group->name));
    return message_person(c, person->id, text_format(c, "You are no longer in %s", group->name),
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
    return check_keeps_a_lead(c, group, &person, old_role) && members_change_role(c, group, &person, role)
        && (person.id == c->actor.id
            || message_person(c, person.id, news,
                              text_format(c, "%s, as %s has decided.\n\n%s", news, c->actor.name,
                                          site_link(c, "/groups/%s", group->name))));
}
