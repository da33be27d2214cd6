/* Holds what the agent and Slurm report against the database, one item at a time. */
#include "server/features/drift/drift.h"

#include "agent/listing.h"
#include "db/db.h"
#include "server/features/fairshare/fairshare.h"
#include "slurm/accounts.h"
#include "slurm/blocks.h"

/* What the agent has said of a user or a group, as bits. */
enum { IS_RECORDED = 1, IS_SOUND = 2, IS_ADOPTED = 4, HAS_BLOCKS = 8, LACKS_UNIX_GROUP = 16 };

struct comparison {
    json_t *findings;
    json_t *users, *groups; /* by name */
    json_t *associations;   /* by "account user", in which the user may be "" */
};

static void report(struct ctx *c, struct comparison *comparison, const char *kind, const char *username,
                   const char *group, bool can_repair)
{
    if (json_array_size(comparison->findings) <= MAX_FINDINGS)
        j_push(comparison->findings, OBJECT(c, {"kind", J(kind)}, {"username", J(username)}, {"group_name", J(group)},
                                            {"can_repair", J(can_repair)}));
}

static bool has_team(struct ctx *c, const char *name, bool *has)
{
    return db_one(c, "SELECT count(*) FROM team WHERE name = ?", IN(name), OUT(has));
}

static bool knows(struct ctx *c, const char *username, bool *is_known)
{
    return db_one(c, "SELECT count(*) FROM current_person WHERE username = ? AND home IS NOT NULL", IN(username),
                  OUT(is_known));
}

/* What should be blocked: 1 or 0, or -1 while a task is seeing to it. */
static bool wants_person_blocked(struct ctx *c, const char *username, int64_t *wants)
{
    return db_one(c,
                  "SELECT coalesce((SELECT state IN ('suspended', 'closed') FROM settled_person person"
                  " WHERE username = ? AND NOT EXISTS (SELECT 1 FROM task_progress WHERE kind IN ('block_person',"
                  " 'end_sessions') AND subject_id = person.id) AND person.id NOT IN (SELECT person_id"
                  " FROM syncing_member)), -1)",
                  IN(username), OUT(wants));
}

static bool wants_group_blocked(struct ctx *c, const char *name, int64_t *wants)
{
    return db_one(c,
                  "SELECT coalesce((SELECT team.id IN ended_team FROM team WHERE name = ? AND NOT EXISTS (SELECT 1"
                  " FROM task_progress task WHERE kind = 'block_group' AND subject_id = team.id)), -1)",
                  IN(name), OUT(wants));
}

static bool compare_group(struct ctx *c, struct comparison *comparison, const char *name, const json_t *item)
{
    bool is_sound = j_bool(item, "is_sound") || j_bool(item, "lacks_unix_group"), is_known;
    int64_t wants_block;
    json_t *member;
    size_t i;

    j_set(comparison->groups, name,
          IS_RECORDED | (is_sound ? IS_SOUND : 0) | (j_bool(item, "lacks_unix_group") ? LACKS_UNIX_GROUP : 0));
    if (!has_team(c, name, &is_known))
        return false;
    if (!is_known)
        return true;
    if (!wants_group_blocked(c, name, &wants_block))
        return false;
    if (wants_block == 0 && json_array_size(j_get(item, "blocks")))
        report(c, comparison, "group_block_extra", "", name, true);
    if (!is_sound)
        report(c, comparison, j_bool(item, "is_found") ? "group_renumbered" : "group_missing", "", name,
               !j_bool(item, "is_found"));
    json_array_foreach (j_get(item, "members"), i, member) {
        if (!knows(c, json_string_value(member), &is_known))
            return false;
        if (!is_known)
            report(c, comparison, "member_unknown", json_string_value(member), name, false);
    }
    return true;
}

static bool compare_memberships(struct ctx *c, struct comparison *comparison, const char *name, int64_t person_id,
                                const json_t *item)
{
    json_t *wanted, *group;
    bool is_known;
    size_t i;

    if (!db_column(c, "SELECT name FROM member JOIN team ON team.id = team_id WHERE person_id = ?", IN(person_id),
                   &wanted))
        return false;
    json_array_foreach (wanted, i, group)
        if (j_key_int(comparison->groups, json_string_value(group)) == (IS_RECORDED | IS_SOUND)
            && !j_includes(j_get(item, "groups"), json_string_value(group)))
            report(c, comparison, "member_missing", name, json_string_value(group), true);
    json_array_foreach (j_get(item, "groups"), i, group) {
        if (!has_team(c, json_string_value(group), &is_known))
            return false;
        if (is_known && !j_includes(wanted, json_string_value(group)))
            report(c, comparison, "member_extra", name, json_string_value(group),
                   !text_equal(j_text(item, "primary_group"), json_string_value(group)));
    }
    return true;
}

/* The lines that the agent writes. Someone who is suspended or has left has none. */
static bool wanted_keys(struct ctx *c, int64_t person_id, json_t **lines)
{
    return db_column(c,
                     "SELECT coalesce(strftime('expiry-time=\"%Y%m%d%H%M%SZ\" ', expires_at, 'unixepoch'), '') || type"
                     " || ' ' || blob FROM ssh_key JOIN person ON person.id = person_id"
                     " WHERE person_id = ? AND state = 'active'",
                     IN(person_id), lines);
}

/* Whether each of `some` is among `all`. What follows a key, its comment, does not count. */
static bool are_among(const json_t *some, const json_t *all)
{
    json_t *one, *other;
    size_t i, j;

    json_array_foreach (some, i, one) {
        bool is_found = false;

        json_array_foreach (all, j, other) {
            const char *a = json_string_value(one), *b = json_string_value(other);

            is_found = is_found || text_equal(a, b) || (text_starts(a, b) && a[strlen(b)] == ' ')
                    || (text_starts(b, a) && b[strlen(a)] == ' ' && strstr(a, " AAAA"));
        }
        if (!is_found)
            return false;
    }
    return true;
}

static bool compare_user(struct ctx *c, struct comparison *comparison, const char *name, int64_t person_id,
                         const json_t *item)
{
    bool is_sound = j_bool(item, "is_sound") && j_bool(item, "is_in_managed_group"), is_closed;
    json_t *keys;
    int64_t wants_block;

    j_set(comparison->users, name,
          IS_RECORDED | (is_sound ? IS_SOUND : 0) | (j_bool(item, "is_adopted") ? IS_ADOPTED : 0)
              | (json_array_size(j_get(item, "blocks")) ? HAS_BLOCKS : 0));
    if (!wanted_keys(c, person_id, &keys))
        return false;
    if (!wants_person_blocked(c, name, &wants_block))
        return false;
    if (wants_block == 0 && j_bool(item, "is_suspended"))
        report(c, comparison, "block_extra", name, "", true);
    if (wants_block == 1 && !j_bool(item, "is_suspended"))
        report(c, comparison, "block_missing", name, "", true);
    if (!are_among(j_get(item, "keys"), keys))
        report(c, comparison, "key_extra", name, "", true);
    else if (is_sound && !are_among(keys, j_get(item, "keys")))
        report(c, comparison, "key_missing", name, "", true);

    if (!db_one(c, "SELECT state = 'closed' FROM person WHERE id = ?", IN(person_id), OUT(&is_closed)))
        return false;
    if (is_closed && !is_sound)
        return true; /* root may do as it likes with their user */
    if (!j_bool(item, "is_found"))
        report(c, comparison, "user_missing", name, "", !j_bool(item, "is_adopted"));
    else if (!is_sound)
        report(c, comparison, j_bool(item, "is_sound") ? "user_unmanaged" : "user_renumbered", name, "", false);
    return !is_sound || compare_memberships(c, comparison, name, person_id, item);
}

/* An import copies no key into the directory, so there an adopted user may have fewer. */
static bool compare_entry(struct ctx *c, struct comparison *comparison, const char *name, int64_t person_id,
                          const json_t *item)
{
    const json_t *present = j_get(item, "keys");
    json_t *keys;

    if (!wanted_keys(c, person_id, &keys))
        return false;
    if (present
        && (!are_among(present, keys)
            || (j_key_int(comparison->users, name) == (IS_RECORDED | IS_SOUND) && !are_among(keys, present))))
        report(c, comparison, "directory_keys", name, "", true);
    return true;
}

static bool take_item(struct ctx *c, json_t *item, void *state)
{
    const char *kind = j_text(item, "kind"), *name = j_text(item, "name");
    int64_t person_id;

    if (text_equal(kind, "group"))
        return compare_group(c, state, name, item);
    if (!db_one(c, "SELECT id FROM settled_person WHERE username = ?", IN(name), OUT(&person_id)))
        return recover_from(c, E_NOT_FOUND);
    return (text_equal(kind, "user") ? compare_user : compare_entry)(c, state, name, person_id, item);
}

static bool compare_limits(struct ctx *c, struct comparison *comparison, const char *account, const json_t *item)
{
    bool differs;

    if (!limits_have_drifted(c, account, item, &differs))
        return false;
    if (differs)
        report(c, comparison, "limits_changed", "", account, true);
    return true;
}

/* A person is blocked in every account, the portal's or not. */
static bool compare_block(struct ctx *c, struct comparison *comparison, const char *account, const char *user,
                          const json_t *item)
{
    int64_t wants_block;

    if (!(*user ? wants_person_blocked(c, user, &wants_block) : wants_group_blocked(c, account, &wants_block)))
        return false;
    if (wants_block == 1 && !slurm_is_blocked(item))
        report(c, comparison, *user ? "block_missing" : "group_block_missing", user, *user ? "" : account, true);
    if (wants_block == 0 && slurm_is_blocked(item) && (j_key_int(comparison->users, user) & HAS_BLOCKS))
        report(c, comparison, "block_extra", user, "", true);
    return *user || compare_limits(c, comparison, account, item);
}

static bool take_association(struct ctx *c, json_t *item, void *state)
{
    const char *account = or_empty(j_text(item, "account")), *user = slurm_user_in(c, item);
    const char *key = text_format(c, "%s %s", account, user);
    struct comparison *comparison = state;
    bool is_known, is_member;
    int64_t team_id;

    if (!compare_block(c, comparison, account, user, item))
        return false;
    if (json_object_get(comparison->associations, key))
        return true; /* there can be one for each partition */
    if (!db_one(c, "SELECT id FROM team WHERE name = ?", IN(account), OUT(&team_id)))
        return recover_from(c, E_NOT_FOUND);
    j_set(comparison->associations, key, YES);
    if (!*user)
        return true;
    if (!knows(c, user, &is_known)
        || !db_one(c,
                   "SELECT count(*) FROM person JOIN member ON person_id = person.id WHERE username = :user"
                   " AND person.state <> 'lapsed' AND team_id = :team_id",
                   IN(user, team_id), OUT(&is_member)))
        return false;
    if (!is_member)
        report(c, comparison, is_known ? "association_extra" : "association_unknown", user, account, is_known);
    return true;
}

/* What the database has and nobody reported. `pair` is "account user". */
static void find_missing_association(struct ctx *c, struct comparison *comparison, const char *pair)
{
    const char *user = strchr(pair, ' ') + 1, *account = text_from(c, pair, (size_t)(user - 1 - pair));
    bool has_account = json_object_get(comparison->associations, text_format(c, "%s ", account));

    if (!*user && !(j_key_int(comparison->groups, account) & IS_RECORDED))
        report(c, comparison, "group_missing", "", account, true);
    if (!*user && !has_account)
        report(c, comparison, "account_missing", "", account, true);
    if (*user && has_account && !json_object_get(comparison->associations, pair)
        && (j_key_int(comparison->users, user) & IS_RECORDED))
        report(c, comparison, "association_missing", user, account,
               j_key_int(comparison->users, user) & j_key_int(comparison->groups, account) & IS_SOUND);
}

static bool find_missing(struct ctx *c, struct comparison *comparison)
{
    json_t *names, *pairs, *each;
    size_t i;

    if (!db_column(c, "SELECT username FROM settled_person", IN(), &names)
        || !db_column(c,
                      "WITH settled AS (SELECT team_id, username FROM member"
                      " JOIN settled_person person ON person.id = person_id) SELECT name || ' ' FROM team"
                      " WHERE gid IS NOT NULL OR id IN (SELECT team_id FROM settled) UNION ALL"
                      " SELECT name || ' ' || username FROM settled JOIN team ON team.id = team_id",
                      IN(), &pairs))
        return false;
    json_array_foreach (names, i, each)
        if (!j_key_int(comparison->users, json_string_value(each)))
            report(c, comparison, "user_unrecorded", json_string_value(each), "", false);
    json_array_foreach (pairs, i, each) {
        struct ctx step = ctx_child(c);

        find_missing_association(&step, comparison, json_string_value(each));
        ctx_close(&step);
    }
    return true;
}

/* Where accounts are made elsewhere, the agent cannot write to the directory. */
static void forbid_directory_repairs(json_t *findings)
{
    json_t *finding;
    size_t i;

    json_array_foreach (findings, i, finding)
        if (text_equal(drift_kind_named(j_text(finding, "kind"))->place, "directory"))
            j_set(finding, "can_repair", NO);
}

bool drift_compare(struct ctx *c, json_t **findings)
{
    struct comparison comparison = {j_array(c), j_object(c), j_object(c), j_object(c)};
    json_t *result;

    *findings = comparison.findings;
    if (!listing_read(c, "directory.survey", j_object(c), "items", take_item, &comparison, &result)
        || !listing_read(c, "slurm.read", OBJECT(c, {"what", J("associations")}), "associations", take_association,
                         &comparison, NULL)
        || !find_missing(c, &comparison))
        return false;
    if (j_bool(result, "is_read_only"))
        forbid_directory_repairs(*findings);
    return true;
}
