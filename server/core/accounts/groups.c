#include "server/core/accounts/groups.h"

#include "agent/client.h"
#include "base/names.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"

bool groups_named(struct ctx *c, const char *name, int64_t *id)
{
    return db_one(c, "SELECT id FROM team WHERE name = ? COLLATE NOCASE", IN(name), OUT(id))
        || not_found(c, text_format(c, "There is no group called %s.", name));
}

static bool name_of(struct ctx *c, int64_t id, const char **name)
{
    return db_one(c, "SELECT name FROM team WHERE id = ?", IN(id), OUT(name));
}

bool groups_on_offer(struct ctx *c, const char *chosen, json_t **groups)
{
    return db_rows(c, "SELECT name, name = ? AS is_chosen FROM team WHERE gid IS NOT NULL ORDER BY name", IN(chosen),
                   groups);
}

bool groups_check_name_is_free(struct ctx *c, const char *name)
{
    bool is_person, is_group;
    const char *spelt;

    return people_spell(c, name, &spelt) && people_is_username_held(c, spelt, &is_person)
        && db_one(c, "SELECT count(*) FROM team WHERE name = ? COLLATE NOCASE", IN(name), OUT(&is_group))
        && (!(is_person || is_group) || fail(c, E_CONFLICT, "The name %s is already in use on the cluster.", name));
}

/* Any other trouble is for admins to see, when the task meets it. */
static bool check_on_cluster(struct ctx *c, struct request *r, const char *name)
{
    json_t *found;

    if (!agent_call(c, "name.check", OBJECT(c, {"name", J(name)}), &found))
        return c->error.code != E_CONFLICT && recover(c).code;
    j_set(r->view, "only_links", j_bool(found, "only_links"));
    return true;
}

/* Where the agent only links accounts, a username may be any that the site has given. */
static bool is_of_site(struct ctx *c, const char *name)
{
    return name_is_usable(name)
        && (agent_call(c, "name.check", OBJECT(c, {"name", J(name)}), NULL) || recover(c).code == E_CONFLICT);
}

bool input_new_name(struct request *r, const char *field, const char **name)
{
    struct ctx *c = r->c;

    if (!input_line(r, field, REQUIRED, 100, name))
        return false;
    if (!name_is_valid(*name) && !(text_equal(field, "username") && is_of_site(c, *name)))
        return fail_field(c, field, "Use " NAME_RULE ".");
    if (groups_check_name_is_free(c, *name) && check_on_cluster(c, r, *name))
        return true;
    return c->error.code == E_CONFLICT && blame_field(c, field);
}

bool groups_add(struct ctx *c, const char *name, int64_t *id)
{
    return groups_check_name_is_free(c, name)
        && db_one(c, "INSERT INTO team (name, created_at) VALUES (?, :now) RETURNING id", IN(name), OUT(id))
        && audit(c, "group.added", name, NULL);
}

bool groups_add_member(struct ctx *c, int64_t id, int64_t person_id, const char *role)
{
    struct person person;
    const char *name;

    return name_of(c, id, &name) && people_get(c, person_id, &person)
        && db_run(c, "INSERT INTO member (team_id, person_id, role, created_at) VALUES (:id, :person_id, :role, :now)",
                  IN(id, person_id, role))
        && audit(c, "group.member_added", name, text_format(c, "%s as %s", person.username, role));
}

bool groups_adopt(struct ctx *c, const char *name, int64_t gid, const char *unix_group, int64_t *id)
{
    return db_one(c,
                  "INSERT INTO team (name, gid, unix_group, created_at) VALUES (:name, :gid, nullif(:unix_group,"
                  " :name), :now) ON CONFLICT DO UPDATE SET gid = excluded.gid, unix_group = excluded.unix_group"
                  " RETURNING id",
                  IN(name, gid, unix_group), OUT(id))
        && audit(c, "group.imported", name, NULL);
}

bool groups_take_back(struct ctx *c, int64_t id, int64_t person_id)
{
    return db_run(c, "DELETE FROM member WHERE person_id = ?", IN(person_id))
        && db_run(c, "DELETE FROM team WHERE id = ? AND gid IS NULL AND id NOT IN (SELECT team_id FROM member)",
                  IN(id));
}

bool groups_ensure(struct ctx *c, int64_t id)
{
    const char *name;
    json_t *made;

    return name_of(c, id, &name) && agent_call(c, "group.ensure", OBJECT(c, {"name", J(name)}), &made)
        && db_run(c, "UPDATE team SET gid = :gid WHERE id = :id", IN(j_int(made, "gid"), id));
}

bool groups_ensure_member(struct ctx *c, int64_t id, int64_t person_id)
{
    struct person person;
    const char *name;

    return name_of(c, id, &name) && people_get(c, person_id, &person)
        && (person.home || fail(c, E_UNAVAILABLE, "The account of %s is still being made.", person.username))
        && agent_call(c, "member.ensure", OBJECT(c, {"user", J(person.username)}, {"group", J(name)}), NULL)
        && events_member_changed(c, id, person_id, ASSOCIATION_MADE);
}

static bool sync_group(struct ctx *c, int64_t id)
{
    json_t *members, *member;
    size_t i;

    if (!groups_ensure(c, id) || !db_column(c, "SELECT person_id FROM member WHERE team_id = ?", IN(id), &members))
        return false;
    json_array_foreach (members, i, member)
        if (!groups_ensure_member(c, id, json_integer_value(member)))
            return false;
    return true;
}

const struct task_lane cluster_lane = {"cluster"};
const struct task_kind sync_group_task = {"sync_group", "Set up a group", &cluster_lane, .run = sync_group};
