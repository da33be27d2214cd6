#include "server/features/operations/restore.h"

#include "agent/client.h"
#include "agent/listing.h"
#include "db/db.h"
#include "server/core/portal/portal.h"
#include "server/features/storage/storage.h"
#include "slurm/accounts.h"

/* A site is known by its first admin's row. A database that is older than the backup, as after a machine was put back
 * to a snapshot, knows nothing of what happened since. */
static bool read_old_database(struct ctx *c)
{
    const char *verdict;

    return db_attach_read_only(c, portal.database_path, "old")
        && db_one(c, "PRAGMA old.quick_check(1)", IN(), OUT(&verdict)) && text_equal(verdict, "ok")
        && db_one(c, "SELECT 1 FROM main.person JOIN old.person AS same USING (id, username, created_at) WHERE id = 1",
                  IN(), OUT())
        && db_one(c,
                  "SELECT 1 WHERE (SELECT coalesce(max(created_at), 0)"
                  " FROM old.audit) >= (SELECT coalesce(max(created_at), 0) FROM main.audit)",
                  IN(), OUT())
        && tx_begin(c) && tx_end(c, portal_run_script(c, "features/operations/facts_from_database.sql"));
}

/* A suspended user's key file is empty, which says nothing of the keys that they had. */
static bool take_user(struct ctx *c, const json_t *item)
{
    bool is_blocked = j_bool(item, "is_suspended")
                   || (json_array_size(j_get(item, "blocks")) && !json_array_size(j_get(item, "keys")));
    const char *name = j_text(item, "name");

    return db_run(c,
                  "INSERT INTO fact_person (username, state, uid, home, are_keys_known) VALUES (:name, :state,"
                  " :uid, :home, :has_key_file AND NOT (:is_blocked AND :name IN (SELECT username FROM main.person"
                  " WHERE state IN ('suspended', 'closed'))))",
                  IN(name, NAMED(state, is_blocked ? "suspended" : "active"), j_int(item, "uid"), j_text(item, "home"),
                     j_bool(item, "has_key_file"), is_blocked))
        && db_run(c,
                  "INSERT OR IGNORE INTO fact_key SELECT :name, blob, NULL FROM main.ssh_key"
                  " JOIN main.person ON person.id = person_id, json_each(:keys) WHERE username = :name"
                  " AND instr(value || ' ', ' ' || blob || ' ')",
                  IN(name, NAMED(keys, j_dump(c, j_get(item, "keys")))))
        && db_run(c,
                  "INSERT OR IGNORE INTO fact_member SELECT value, :name, NULL FROM json_each(:groups)"
                  " WHERE value IS NOT NULL",
                  IN(name, NAMED(groups, j_get(item, "groups") ? j_dump(c, j_get(item, "groups")) : "[]")));
}

static bool take_folder(struct ctx *c, const json_t *item)
{
    const char *name = j_text(item, "name");

    if (j_bool(item, "is_recorded") && !j_text(item, "path"))
        return fail(c, E_CONFLICT, "The shared folder %s is not there. Is its file system mounted?", name);
    return !j_text(item, "path")
        || (db_run(
                c,
                "INSERT INTO fact_space (kind, name, path, team, is_closed) VALUES ('folder', :name, :path,"
                " coalesce(:account, (SELECT name FROM fact_team WHERE gid = :gid)), :is_closed)",
                IN(name, j_text(item, "path"), j_text(item, "account"), j_int(item, "gid"), j_bool(item, "is_closed")))
            && db_run(c,
                      "INSERT OR IGNORE INTO fact_space_member SELECT :name, username, 'write' FROM fact_person"
                      " WHERE uid IN (SELECT value FROM json_each(:writers)) UNION ALL SELECT :name, username, 'read'"
                      " FROM fact_person WHERE uid IN (SELECT value FROM json_each(:readers))",
                      IN(name, NAMED(writers, j_dump(c, j_get(item, "writers"))),
                         NAMED(readers, j_dump(c, j_get(item, "readers"))))));
}

static bool take_item(struct ctx *c, json_t *item, void *state)
{
    const char *kind = j_text(item, "kind"), *name = j_text(item, "name");

    if (text_equal(kind, "user"))
        return !j_int(item, "uid") || take_user(c, item);
    if (text_equal(kind, "group"))
        return db_run(c, "INSERT INTO fact_team VALUES (:name, :gid, iif(:has_blocks, :now, NULL))",
                      IN(name, j_int(item, "gid"), NAMED(has_blocks, json_array_size(j_get(item, "blocks")) > 0)));
    if (text_equal(kind, "boost"))
        return !j_int(item, "base")
            || db_run(c, "INSERT INTO fact_boost VALUES (:name, :base, :written)",
                      IN(name, j_int(item, "base"), j_int(item, "written")));
    return !text_equal(kind, "folder") || take_folder(c, item);
}

/* `others` gets the names of the further volumes that hold homes. */
static bool read_limits(struct ctx *c, const char *kind, const char *volume, json_t *others)
{
    struct buffer readings = buffer_new(c);
    json_t *result, *holds;
    const char *name;

    if (!agent_stream(c, "storage.read", OBJECT(c, {"kind", J(volume)}), sink_into(&readings), &result))
        return false;
    json_object_foreach (j_get(result, "others"), name, holds)
        if (others && text_equal(json_string_value(holds), "homes"))
            j_push(others, name);
    return db_run(c,
                  "INSERT INTO fact_space (kind, name, path, limit_bytes) SELECT :kind, value ->> 'name',"
                  " (SELECT home FROM fact_person WHERE username = value ->> 'name'),"
                  " nullif(value ->> 'limit_bytes', 0) FROM json_each(:data) WHERE :kind = 'home'"
                  " OR value ->> 'name' IN (SELECT name FROM fact_space WHERE kind = 'folder')"
                  " ON CONFLICT DO UPDATE SET limit_bytes = iif(is_closed, NULL, excluded.limit_bytes)",
                  IN(kind, NAMED(data, *text_trim(c, readings.data) ? readings.data : "[]")));
}

/* An account without a Unix group has its members in Slurm alone. */
static bool take_association(struct ctx *c, json_t *item, void *state)
{
    return db_run(c,
                  "INSERT OR IGNORE INTO fact_member SELECT name, :user, NULL FROM fact_team WHERE name = :account"
                  " AND gid = 0 AND :user <> ''",
                  IN(NAMED(user, slurm_user_in(c, item)), j_text(item, "account")));
}

static bool read_members_in_slurm(struct ctx *c)
{
    bool is_needed;

    return db_one(c, "SELECT count(*) FROM fact_team WHERE gid = 0", IN(), OUT(&is_needed))
        && (!is_needed
            || listing_read(c, "slurm.read", OBJECT(c, {"what", J("associations")}), "associations", take_association,
                            NULL, NULL));
}

static bool read_cluster(struct ctx *c)
{
    json_t *others = j_array(c), *volume;
    size_t i;

    if (!listing_read(c, "directory.survey", j_object(c), "items", take_item, NULL, NULL) || !read_members_in_slurm(c)
        || !listing_read(c, "restore.survey", j_object(c), "items", take_item, NULL, NULL)
        || !read_limits(c, "home", "home", others) || !read_limits(c, "folder", "folder", NULL))
        return false;
    json_array_foreach (others, i, volume)
        if (!read_limits(c, "home", json_string_value(volume), NULL))
            return false;
    return true;
}

bool restore_gather_facts(struct ctx *c, bool *has_old_database)
{
    bool has_accounts;

    if (!portal_add_views(c) || !portal_run_script(c, "features/operations/facts.sql")
        || !db_run(c, "INSERT INTO base_quota VALUES (:base_bytes, :base_files)",
                   IN(NAMED(base_bytes, storage_base_bytes()), NAMED(base_files, storage_base_files())))
        || !db_one(c, "SELECT count(*) FROM person WHERE home IS NOT NULL", IN(), OUT(&has_accounts)))
        return false;
    *has_old_database = read_old_database(c);
    recover(c);
    if (*has_old_database)
        return true;
    if (!db_script(c, "DETACH old"))
        recover(c); /* it could not be attached */
    if (read_cluster(c) || (!has_accounts && recover_from(c, E_UNAVAILABLE)))
        return true;
    return reword(c,
                  "With the present database lost, only the cluster can tell who has lost access since the backup."
                  " Start gatehouse-agent, and restore again. %s",
                  c->error.message);
}
