/* The rows that an import adds. It never changes or removes one of someone whom the portal already has. */
#include "server/features/import/import.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/people.h"
#include "server/features/keys/keys.h"

static const char *describe_limits(struct ctx *c, const json_t *group)
{
    struct buffer text = buffer_new(c);
    json_t *limit;
    size_t i;

    /* Slurm writes fairshare=parent as the largest number. */
    if (j_int(group, "shares") == INT32_MAX)
        buffer_add(&text, "its parent's shares");
    else
        buffer_format(&text, "shares %" PRId64, j_int(group, "shares"));
    json_array_foreach (j_get(group, "limits"), i, limit)
        buffer_format(&text, ", %s %" PRId64, j_text(limit, "reason") + strlen("Assoc"), j_int(limit, "amount"));
    return text.data;
}

static bool write_group(struct ctx *c, struct import *import, const char *name, json_t *group)
{
    int64_t gid = j_int(group, "gid"), id = 0, known_gid = 0;
    bool is_being_made = false, is_made = false;
    const char *unix_group = NULL;

    if (!db_one(
            c,
            "SELECT id, gid, coalesce(unix_group, name), gid IS NOT NULL, gid IS NULL AND EXISTS (SELECT 1 FROM request"
            " WHERE team_id = team.id AND kind = 'access' AND details ->> 'is_new_group'"
            " AND state IN ('approved', 'failed')) FROM team WHERE name = ?",
            IN(name), OUT(&id, &known_gid, &unix_group, &is_made, &is_being_made))
        && !recover_from(c, E_NOT_FOUND))
        return false;
    if (is_being_made || (known_gid && known_gid != gid)) {
        j_set(group, "cause", "has the name of another group in the portal");
        return true;
    }
    j_set(group, "is_new", (bool)!id);
    if (!is_made || known_gid != gid || (gid && !text_equal(unix_group, j_text(group, "unix_group")))) {
        if (!groups_adopt(c, name, gid, j_text(group, "unix_group"), &id))
            return false;
        import->counts.groups++;
        import_say(&import->changes, "group   %s, keeping %s", name, describe_limits(c, group));
        if (!gid)
            import_say(&import->notes,
                       "Note: the account %s has no Unix group, and needs none. If one belongs to it, name that"
                       " with --unix-groups.",
                       name);
        if (json_object_get(import->users, or_empty(j_text(group, "unix_group"))))
            import_say(&import->notes,
                       "Note: the group %s is also the name of a user. Whoever joins it can read what "
                       "that user shares with the Unix group.",
                       name);
    }

    j_set(group, "id", id);
    return true;
}

static bool write_keys(struct ctx *c, struct import *import, const json_t *user, const struct person *owner)
{
    const char *fingerprint;
    json_t *key;

    json_object_foreach (j_get(user, "keys"), fingerprint, key) {
        struct public_key parsed = {.type = j_text(key, "type"),
                                    .blob = j_text(key, "blob"),
                                    .bits = j_int(key, "bits"),
                                    .fingerprint = fingerprint,
                                    .comment = j_text(key, "comment")};

        if (!keys_adopt(c, owner, &parsed))
            return false;
        import->counts.keys++;
        import_say(&import->changes, "key     %s %s %s", j_text(user, "name"), fingerprint, j_text(key, "comment"));
    }
    return true;
}

static bool give_account(struct ctx *c, struct import *import, json_t *user, const struct person *person)
{
    j_set(user, "id", person->id);
    j_set(user, "is_new", YES);
    import->counts.people++;
    import_say(&import->changes, "person  %s, uid %" PRId64 ", %s <%s>", person->username, j_int(user, "uid"),
               person->full_name, person->email);
    return people_adopt_account(c, person->id, j_int(user, "uid"), j_text(user, "home"))
        && db_run(c, "INSERT INTO imported_person (person_id) VALUES (?)", IN(person->id))
        && audit(c, "person.imported", person->username, NULL) && write_keys(c, import, user, person);
}

static bool leave_out(json_t *user, const char *cause)
{
    j_set(user, "cause", cause);
    j_set(user, "clashes_with_portal", YES);
    return true;
}

/* The site's first admin may have chosen their name on the cluster for the portal too. */
static bool meet_namesake(struct ctx *c, struct import *import, json_t *user, const char *name)
{
    bool is_same_admin;
    struct person person;
    int64_t uid;

    if (!people_named(c, name, &person)
        || !db_one(c, "SELECT uid, is_admin AND state = 'active' AND email = :email FROM person WHERE id = :id",
                   IN(j_text(user, "email"), person.id), OUT(&uid, &is_same_admin)))
        return false;
    if (!uid && is_same_admin)
        return give_account(c, import, user, &person);
    if (uid != j_int(user, "uid"))
        return leave_out(user, "has the name of someone else in the portal");
    if (text_equal(person.state, "active"))
        j_set(user, "id", person.id);
    return true;
}

static bool write_person(struct ctx *c, struct import *import, const char *name, json_t *user)
{
    struct person person = {.username = name, .full_name = j_text(user, "full_name"), .email = j_text(user, "email")};
    bool is_held;

    if (!people_is_username_held(c, name, &is_held))
        return false;
    if (is_held)
        return meet_namesake(c, import, user, name);
    if (!person.email)
        return leave_out(user, "has no email address: give one with --csv, or use --domain");
    if (!people_is_email_held(c, person.email, &is_held))
        return false;
    if (is_held)
        return leave_out(user,
                         text_format(c, "has the address %s, which someone else has in the portal", person.email));
    return people_add(c, &person, NULL) && give_account(c, import, user, &person);
}

/* Once the portal has both the person and the group, it is the portal that says who is a member. */
static bool write_member(struct ctx *c, struct import *import, const json_t *user, const char *account)
{
    const json_t *group = json_object_get(import->groups, account);
    const char *role = j_includes(j_get(user, "coordinates"), account) ? "lead" : "member";
    int64_t team_id = j_int(group, "id"), person_id = j_int(user, "id");

    if (!group && !groups_named(c, account, &team_id))
        return recover_from(c, E_NOT_FOUND);
    if (!team_id || !person_id || !(j_bool(user, "is_new") || j_bool(group, "is_new")))
        return true;
    import->counts.members++;
    import_say(&import->changes, "%-7s %s of %s", role, j_text(user, "name"), account);
    return groups_add_member(c, team_id, person_id, role);
}

static bool write_user(struct ctx *c, struct import *import, const char *name, json_t *user)
{
    const char *other;
    json_t *account;
    size_t i;

    if (!write_person(c, import, name, user))
        return false;
    json_array_foreach (j_get(user, "accounts"), i, account)
        if (!write_member(c, import, user, json_string_value(account)))
            return false;
    json_object_foreach (json_object_get(import->other_accounts, name), other, account)
        if (!write_member(c, import, user, other))
            return false;
    return true;
}

/* A namesake in the portal counts only if they are an admin with the same address, as the site's first may be. An admin
 * who has been imported before is left as they are, since their rights may have been taken away on purpose. */
static bool write_admin(struct ctx *c, struct import *import, const char *name, json_t *user)
{
    struct person person = {.username = name, .full_name = j_text(user, "full_name"), .email = j_text(user, "email")};
    bool is_imported = false, is_same_admin = false, is_held;

    if (!person.email)
        return leave_out(user, "has no email address: give one with --csv, or use --domain");
    if (!people_is_username_held(c, name, &is_held))
        return false;
    if (is_held) {
        if (!db_one(c,
                    "SELECT id, is_directory_admin, is_admin AND state = 'active' AND home IS NULL"
                    " AND email = :email FROM current_person WHERE username = :name",
                    IN(person.email, name), OUT(&person.id, &is_imported, &is_same_admin)))
            return false;
        if (!is_imported && !is_same_admin)
            return leave_out(user, "has the name of someone else in the portal");
    } else {
        if (!people_is_email_held(c, person.email, &is_held))
            return false;
        if (is_held)
            return leave_out(user,
                             text_format(c, "has the address %s, which someone else has in the portal", person.email));
        if (!people_add(c, &person, NULL))
            return false;
    }
    j_set(user, "id", person.id);
    if (is_imported)
        return true;
    j_set(user, "is_new", YES);
    import->counts.admins++;
    import_say(&import->changes, "admin   %s, %s <%s>", name, person.full_name, person.email);
    return people_adopt_admin(c, &person)
        && db_run(c, "INSERT INTO imported_person (person_id) VALUES (?)", IN(person.id))
        && audit(c, "person.imported", name, NULL);
}

static bool write_each(struct ctx *c, struct import *import, json_t *all,
                       bool (*write)(struct ctx *c, struct import *import, const char *name, json_t *each))
{
    const char *name;
    json_t *each;

    json_object_foreach (all, name, each) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, j_text(each, "cause") || write(&step, import, name, each)))
            return false;
    }
    return true;
}

bool import_write_rows(struct ctx *c, struct import *import)
{
    if (!tx_begin(c))
        return false;

    bool ok = write_each(c, import, import->groups, write_group) && write_each(c, import, import->users, write_user)
           && write_each(c, import, import->admins, write_admin);
    return tx_end(c, ok && !import->is_dry_run) || (ok && import->is_dry_run);
}
