/* `gatehouse import --sync`: Slurm's associations say who is a member. The portal may be changing members meanwhile, so
 * a pair is touched only if it stood still in the database from before Slurm was read until it is written. */
#include "server/features/import/import.h"

#include "agent/listing.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/people.h"
#include "server/core/portal/events.h"
#include "slurm/accounts.h"

/* By "account user": whether they are a member, or null while a change is on its way to the cluster. */
static bool read_members(struct ctx *c, json_t **members)
{
    json_t *row;

    if (!db_row(c,
                "SELECT json_group_object(name || ' ' || username, json(is_member)) AS members_json"
                " FROM (SELECT team_id, person_id, 'true' AS is_member FROM member"
                " WHERE (team_id, person_id) NOT IN syncing_member UNION ALL SELECT team_id, person_id, 'null'"
                " FROM syncing_member UNION ALL SELECT team_id, person_id, 'null' FROM member"
                " JOIN person ON person.id = person_id WHERE state = 'provisioning'"
                " OR team_id IN (SELECT subject_id FROM task_progress WHERE kind = 'sync_group'))"
                " JOIN team ON team.id = team_id JOIN person ON person.id = person_id",
                IN(), &row))
        return false;
    *members = j_get(row, "members");
    return true;
}

static bool take_association(struct ctx *c, json_t *item, void *pairs)
{
    j_set((json_t *)pairs, CONCAT(c, or_empty(j_text(item, "account")), " ", slurm_user_in(c, item)), YES);
    return true;
}

static bool add(struct ctx *c, struct import *import, const json_t *group, const char *account,
                const struct person *person)
{
    import->counts.members++;
    import_say(&import->changes, "member  %s of %s", person->username, account);
    if (!j_bool(import->site, "is_read_only")) /* then the Unix group is the portal's to keep */
        return members_join(c, j_int(group, "id"), person->id);
    return groups_add_member(c, j_int(group, "id"), person->id, "member")
        && events_member_changed(c, j_int(group, "id"), person->id, MEMBER_ADDED);
}

static bool follow_pair(struct ctx *c, struct import *import, const char *pair, bool is_in_slurm)
{
    char **names = text_split(c, pair, ' ');
    const json_t *group = json_object_get(import->groups, names[0]);
    struct person person;

    if (!j_int(group, "id") || text_is_empty(names[1]) || j_includes(import->exceptions, names[1]))
        return true;
    if (!people_named(c, names[1], &person))
        return recover_from(c, E_NOT_FOUND);
    if (!person.home || !text_has_word("active suspended", person.state))
        return true;
    if (is_in_slurm)
        return !text_equal(person.state, "active") || add(c, import, group, names[0], &person);
    import->counts.former_members++;
    import_say(&import->changes, "remove  %s from %s", person.username, names[0]);
    return members_drop(c, j_int(group, "id"), person.id);
}

static bool follow(struct ctx *c, struct import *import, const json_t *before, json_t *in_slurm)
{
    json_t *members, *value, *in_any_case = j_object(c);
    const char *pair;

    if (!read_members(c, &members))
        return false;
    /* While the name service fails, a user keeps the lower case that Slurm has for them. */
    json_object_foreach (in_slurm, pair, value)
        j_set(in_any_case, text_lower(c, pair), YES);
    json_object_foreach (in_slurm, pair, value)
        if (!json_object_get(before, pair) && !json_object_get(members, pair) && !follow_pair(c, import, pair, true))
            return false;
    json_object_foreach (members, pair, value) {
        bool has_left = json_is_true(value) && json_is_true(json_object_get(before, pair))
                     && !json_object_get(in_any_case, text_lower(c, pair));

        if (has_left && !follow_pair(c, import, pair, false))
            return false;
    }
    return true;
}

/* An account that has lost its last user, or has been deleted, is not imported. But it may be a group already. */
static bool find_emptied_groups(struct ctx *c, struct import *import)
{
    json_t *teams, *team;
    size_t i;

    if (!db_rows(c, "SELECT id, name FROM team WHERE gid IS NOT NULL", IN(), &teams))
        return false;
    json_array_foreach (teams, i, team) {
        json_t *group = json_object_get(import->groups, j_text(team, "name"));

        if (j_bool(group, "is_empty"))
            j_set(group, "id", j_int(team, "id"));
        else if (!group && !json_array_size(import->only_groups))
            j_set(import->groups, j_text(team, "name"), team);
    }
    return true;
}

bool import_follow_slurm(struct ctx *c, struct import *import)
{
    json_t *before, *in_slurm = j_object(c), *group;
    const char *name;

    /* A dry run has undone the rows of new groups. */
    json_object_foreach (import->groups, name, group)
        if (import->is_dry_run && j_bool(group, "is_new"))
            json_object_del(group, "id");
    if (!find_emptied_groups(c, import) || !read_members(c, &before)
        || !listing_read(c, "slurm.read", OBJECT(c, {"what", J("associations")}), "associations", take_association,
                         in_slurm, NULL))
        return false;
    if (!json_object_get(in_slurm, "root "))
        return fail(c, E_UNAVAILABLE, "Slurm's list of associations is not whole.");
    if (!tx_begin(c))
        return false;

    bool ok = follow(c, import, before, in_slurm);
    return tx_end(c, ok && !import->is_dry_run) || (ok && import->is_dry_run);
}
