#include "server/features/storage/folders.h"

#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/storage/storage.h"

static bool call_with_members(struct ctx *c, const char *verb, int64_t id, json_t **result)
{
    json_t *arguments;

    return db_row(c,
                  "SELECT space.name, team.name AS 'group', username AS owner,"
                  " space.state = 'closed' AS is_closed, (SELECT names FROM acl_members WHERE space_id = space.id"
                  " AND access = 'write') AS writers_json, (SELECT names FROM acl_members"
                  " WHERE space_id = space.id AND access = 'read') AS readers_json, (SELECT names FROM acl_members"
                  " WHERE space_id = space.id AND access = 'none') AS former_json,"
                  " (SELECT json_group_object(inode, path) FROM private_folder_deletion"
                  " WHERE space_id = space.id) AS delete_json FROM space JOIN team ON team.id = team_id"
                  " JOIN person ON person.id = owner_id WHERE space.id = ?",
                  IN(id), &arguments)
        && storage_call(c, verb, arguments, result);
}

bool folder_ensure(struct ctx *c, const struct space *folder)
{
    json_t *made;

    return call_with_members(c, "folder.ensure", folder->id, &made)
        && db_run(c, "UPDATE space SET path = :path, sharing = :sharing WHERE id = :id",
                  IN(j_text(made, "path"), j_text(made, "sharing"), folder->id));
}

enum { REST_PER_WALK = 50, IDLE_REST_SECONDS = DAY };

static bool note_walk(struct ctx *c, const struct space *folder, const json_t *outcome, int64_t seconds)
{
    json_t *path;
    size_t i;

    json_array_foreach (j_get(outcome, "deleted"), i, path)
        if (!space_audit(c, "folder.private_deleted", folder, json_string_value(path)))
            return false;
    return db_run(c,
                  "UPDATE space SET skipped_files = :skipped, private_folders = coalesce(:private_folders,"
                  " private_folders), walk_due_at = :now + :seconds, is_watched = is_watched"
                  " AND NOT :json_array_size WHERE id = :id",
                  IN(j_int(outcome, "skipped"),
                     NAMED(private_folders, j_get(outcome, "private") ? j_dump(c, j_get(outcome, "private")) : NULL),
                     NAMED(seconds, REST_PER_WALK * seconds),
                     NAMED(json_array_size, json_array_size(j_get(outcome, "deleted")) > 0), folder->id))
        && db_run(c,
                  "DELETE FROM private_folder_deletion WHERE space_id = :id"
                  " AND inode NOT IN (SELECT value ->> 'inode' FROM space, json_each(private_folders)"
                  " WHERE space.id = :id)",
                  IN(folder->id));
}

static bool apply_acls(struct ctx *c, int64_t id)
{
    struct space folder;
    int64_t started_ms = clock_monotonic_ms();
    json_t *outcome;

    if (!space_get(c, id, &folder))
        return recover_from(c, E_NOT_FOUND);
    return text_equal(folder.state, "deleting")
        || (call_with_members(c, "folder.spread", id, &outcome) && tx_begin(c)
            && tx_end(c, note_walk(c, &folder, outcome, (clock_monotonic_ms() - started_ms) / 1000)));
}

static bool erase(struct ctx *c, int64_t id)
{
    struct space folder;

    if (!space_get(c, id, &folder))
        return recover_from(c, E_NOT_FOUND);
    return storage_call(c, "folder.delete", OBJECT(c, {"name", J(folder.name)}), NULL) && tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM space WHERE id = ?", IN(id))
                         && space_audit(c, "folder.deleted", &folder, folder.path));
}

const struct task_kind apply_acls_task = {
    "spread_members",  "Apply a folder's members to its files", &members_lane,
    .run = apply_acls, .failed = space_report_failure,          .retry_forever = true};
const struct task_kind delete_folder_task = {"delete_folder", "Delete a shared folder", &scan_lane, .run = erase};

bool folder_find_person(struct ctx *c, const char *field, const char *username, int64_t *person_id)
{
    return db_one(c, "SELECT id FROM person WHERE username = ? AND state = 'active' AND home IS NOT NULL", IN(username),
                  OUT(person_id))
        || (recover_from(c, E_NOT_FOUND)
            && fail_field(c, field, "Nobody called %.40s has an account on the cluster.", username));
}

static bool put_member(struct ctx *c, int64_t id, int64_t person_id, const char *access)
{
    int64_t count;

    return db_run(c,
                  "INSERT INTO space_member VALUES (:id, :person_id, :access) ON CONFLICT DO UPDATE"
                  " SET access = excluded.access",
                  IN(id, person_id, access))
        && db_one(c, "SELECT count(*) FROM space_member WHERE space_id = ? AND access <> 'none'", IN(id), OUT(&count))
        && (count <= MAX_FOLDER_MEMBERS
            || fail(c, E_CONFLICT, "A folder can have at most %d members.", MAX_FOLDER_MEMBERS));
}

/* Someone who has left since they were named is passed over. */
static bool enrol(struct ctx *c, int64_t id, const json_t *names, const char *access)
{
    return db_run(c,
                  "INSERT OR IGNORE INTO space_member SELECT :id, id, :access FROM person WHERE state = 'active'"
                  " AND username IN (SELECT value FROM json_each(:names))",
                  IN(id, access, j_dump(c, names)));
}

#define NO_READERS "Folders here admit their members by a Unix group, so every member can write."

bool folder_sharing_of_new(struct ctx *c, const char **sharing)
{
    return db_one(c, "SELECT sharing FROM volume WHERE kind = 'folder'", IN(), OUT(sharing));
}

bool folder_check_new_members(struct ctx *c, const char *group, const json_t *writers, const json_t *readers)
{
    const char *sharing, *outsider;
    bool has_unix_group;

    if (!folder_sharing_of_new(c, &sharing))
        return false;
    if (!text_equal(sharing, "acl") && json_array_size(readers))
        return fail_field(c, "readers", NO_READERS);
    if (!text_equal(sharing, "team_group"))
        return true;
    if (!db_one(c,
                "SELECT gid > 0, (SELECT min(value) FROM json_each(:writers) WHERE value NOT IN (SELECT username"
                " FROM member JOIN person ON person.id = person_id WHERE team_id = team.id)) FROM team"
                " WHERE name = :group COLLATE NOCASE",
                IN(j_dump(c, writers), group), OUT(&has_unix_group, &outsider)))
        return false;
    if (!has_unix_group)
        return fail_field(c, "group", "Folders here belong to a group's Unix group, and %s has none.", group);
    return !outsider
        || fail_field(c, "members", "Folders here are open to their group alone, and %s is not in %s.", outsider,
                      group);
}

bool folder_enrol(struct ctx *c, int64_t id, const json_t *writers, const json_t *readers)
{
    return db_run(c, "INSERT INTO space_member SELECT id, owner_id, 'write' FROM space WHERE id = ?", IN(id))
        && enrol(c, id, writers, "write") && enrol(c, id, readers, "read");
}

static bool check_can_change(struct ctx *c, const struct space *folder)
{
    if (!folder->is_folder)
        return fail(c, E_CONFLICT, "This can be done only to a shared folder.");
    return text_has_word("open closed", folder->state)
        || fail(c, E_CONFLICT, "This folder is being %s.", text_equal(folder->state, "making") ? "made" : "deleted");
}

static bool apply(struct ctx *c, const struct space *folder, const char *action, const char *detail)
{
    return space_audit(c, action, folder, detail) && space_sync_later(c, folder->id)
        && task_add(c, &apply_acls_task, folder->id);
}

static bool tell(struct ctx *c, int64_t person_id, const struct space *folder, const char *news)
{
    return person_id == c->actor.id
        || message_person(c, person_id, news,
                          text_format(c, "%s. It is at %s.\n\n%s", news, folder->path,
                                      site_link(c, "%s", space_page(c, folder->id))));
}

static bool check_is_not_owner(struct ctx *c, const struct space *folder, int64_t person_id)
{
    return person_id != folder->owner_id
        || fail(c, E_CONFLICT, "The owner can always write. Hand the folder over first.");
}

static bool check_has_own_members(struct ctx *c, const struct space *folder)
{
    return !text_equal(folder->sharing, "team_group")
        || fail(c, E_CONFLICT,
                "This folder is open to its group's Unix group. Its members are changed in the site's directory.");
}

bool folder_set_member(struct ctx *c, const struct space *folder, const char *username, const char *access)
{
    const char *rights = text_equal(access, "write") ? "read and write" : "read";
    int64_t person_id;

    if (!text_equal(folder->sharing, "acl") && !text_equal(access, "write"))
        return fail_field(c, "access", NO_READERS);
    return check_can_change(c, folder) && check_has_own_members(c, folder)
        && folder_find_person(c, "username", username, &person_id) && check_is_not_owner(c, folder, person_id)
        && put_member(c, folder->id, person_id, access)
        && apply(c, folder, "folder.member_set", text_format(c, "%s: %s", username, access))
        && tell(c, person_id, folder, text_format(c, "You can %s the folder %s", rights, folder->name));
}

bool folder_remove_member(struct ctx *c, const struct space *folder, const char *username)
{
    int64_t person_id;

    return check_can_change(c, folder) && check_has_own_members(c, folder)
        && (db_one(c,
                   "SELECT person_id FROM space_member JOIN person ON person.id = person_id WHERE space_id = :id"
                   " AND username = :username AND access <> 'none'",
                   IN(folder->id, username), OUT(&person_id))
            || not_found(c, "The folder has no such member."))
        && check_is_not_owner(c, folder, person_id) && put_member(c, folder->id, person_id, "none")
        && apply(c, folder, "folder.member_removed", username)
        && (person_id == c->actor.id
            || message_person(
                c, person_id, text_format(c, "You are no longer in the folder %s", folder->name),
                text_format(c, "%s has removed you from %s. The files that you shared there pass to its owner.",
                            c->actor.name, folder->path)));
}

static bool check_may_own(struct ctx *c, const struct space *folder, int64_t person_id)
{
    bool is_member;

    if (!text_equal(folder->sharing, "team_group"))
        return true;
    return db_one(c,
                  "SELECT count(*) FROM member JOIN space USING (team_id) WHERE space.id = :id"
                  " AND person_id = :person_id",
                  IN(folder->id, person_id), OUT(&is_member))
        && (is_member
            || fail_field(c, "owner", "This folder is open to its group alone, so its owner must be in that group."));
}

bool folder_hand_over(struct ctx *c, const struct space *folder, const char *username)
{
    int64_t person_id;

    return check_can_change(c, folder) && folder_find_person(c, "owner", username, &person_id)
        && check_may_own(c, folder, person_id) && put_member(c, folder->id, person_id, "write")
        && db_run(c, "UPDATE space SET owner_id = :person_id WHERE id = :id", IN(person_id, folder->id))
        && apply(c, folder, "folder.handed_over", username)
        && tell(c, person_id, folder, text_format(c, "You now own the folder %s", folder->name));
}

static bool tell_of_end(struct ctx *c, const struct space *folder, int64_t ends_at)
{
    const char *news = text_format(c,
                                   text_equal(folder->state, "closed") ? "The folder %s is being opened again, until %s"
                                                                       : "The folder %s now ends on %s",
                                   folder->name, clock_format(c, ends_at, "%-d %b %Y"));
    json_t *members, *member;
    size_t i;

    if (!db_column(c,
                   "SELECT person_id FROM space_member JOIN person ON person.id = person_id WHERE space_id = ?"
                   " AND access <> 'none' AND state = 'active'",
                   IN(folder->id), &members))
        return false;
    json_array_foreach (members, i, member)
        if (!tell(c, json_integer_value(member), folder, news))
            return false;
    return true;
}

bool folder_extend(struct ctx *c, const struct space *folder, int64_t ends_at)
{
    return check_can_change(c, folder)
        && db_run(c,
                  "UPDATE space SET state = 'open', ends_at = :ends_at,"
                  " reminded_days = (:ends_at - :now) / 86400 + 1 WHERE id = :id",
                  IN(ends_at, folder->id))
        && db_run(c, "UPDATE storage_grant SET ends_at = min(ends_at, :ends_at) WHERE space_id = :id",
                  IN(ends_at, folder->id))
        && apply(c, folder, "folder.extended", clock_rfc3339(c, ends_at)) && tell_of_end(c, folder, ends_at);
}

bool folder_close(struct ctx *c, const struct space *folder)
{
    const char *news = text_format(c, "The folder %s has ended", folder->name);

    return db_run(c, "UPDATE space SET state = 'closed' WHERE id = ?", IN(folder->id))
        && apply(c, folder, "folder.closed", NULL)
        && space_mail(c, folder, news,
                      text_format(c,
                                  "%s has reached its end, and is closed to writing. No file has been deleted. "
                                  "If you still need it, ask for more time.",
                                  folder->path))
        && message_admins(c, news,
                          text_format(c, "%s is closed. You can extend it or delete it.\n\n%s", folder->path,
                                      site_link(c, "%s", space_page(c, folder->id))));
}

bool folder_walk_if_due(struct ctx *c, int64_t id)
{
    if (!db_one(c,
                "UPDATE space SET walked_usage = used_bytes || ' ' || used_files WHERE id = :id"
                " AND kind = 'folder' AND state = 'open'"
                " AND walk_due_at + iif(walked_usage = used_bytes || ' ' || used_files, :idle_rest_seconds, 0) <= :now"
                " AND NOT EXISTS (SELECT 1 FROM task_progress task WHERE task.kind = :name AND subject_id = :id)"
                " RETURNING 1",
                IN(id, IDLE_REST_SECONDS, apply_acls_task.name), OUT()))
        return recover_from(c, E_NOT_FOUND);
    return task_add_low_priority(c, &apply_acls_task, id);
}

bool folder_walk(struct ctx *c, const struct space *folder)
{
    return check_can_change(c, folder) && task_add(c, &apply_acls_task, folder->id);
}

bool folder_delete_private(struct ctx *c, const struct space *folder, const char *inode)
{
    const char *path;

    return (text_equal(folder->state, "open") || fail(c, E_CONFLICT, "This can be done only in an open folder."))
        && (db_one(c,
                   "REPLACE INTO private_folder_deletion SELECT space.id, :inode, value ->> 'path'"
                   " FROM space, json_each(private_folders) WHERE space.id = :id AND value ->> 'inode' = :inode"
                   " RETURNING path",
                   IN(inode, folder->id), OUT(&path))
            || not_found(c, "The folder has no such private directory."))
        && space_audit(c, "folder.private_deletion_asked", folder, path) && folder_walk(c, folder);
}

static bool check_no_request_is_open(struct ctx *c, const struct space *folder)
{
    int64_t id;

    return db_one(c,
                  "SELECT max(id) FROM request WHERE state IN ('pending', 'approved', 'failed')"
                  " AND kind = 'storage' AND details ->> 'space_id' = ?",
                  IN(folder->id), OUT(&id))
        && (!id || fail(c, E_CONFLICT, "Request %" PRId64 " for this folder is still open. Decide it first.", id));
}

bool folder_delete(struct ctx *c, const struct space *folder)
{
    bool is_syncing;

    if (!check_can_change(c, folder)
        || !db_one(c, "SELECT is_syncing FROM space_status WHERE id = ?", IN(folder->id), OUT(&is_syncing)))
        return false;
    if (!text_equal(folder->state, "closed") || is_syncing)
        return fail(c, E_CONFLICT, "A folder can be deleted only after it has ended and been closed.");
    return check_no_request_is_open(c, folder)
        && db_run(c, "UPDATE space SET state = 'deleting' WHERE id = ?", IN(folder->id))
        && space_audit(c, "folder.deleting", folder, folder->path) && task_add(c, &delete_folder_task, folder->id)
        && (!folder->owner_id
            || message_person(
                c, folder->owner_id, text_format(c, "The folder %s is being deleted", folder->name),
                text_format(c, "%s has had %s deleted, with all its files.", c->actor.name, folder->path)));
}
