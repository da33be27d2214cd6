#include "server/storage/folders.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/http/site.h"
#include "server/people/people.h"

#define NAMES_WITH(access)                                                                                             \
    "(SELECT json_group_array(username) FROM space_member JOIN person ON person.id = person_id"                        \
    " WHERE space_id = space.id AND access = '" access "')"

static bool call_with_members(struct ctx *c, const char *verb, int64_t id, json_t **result)
{
    json_t *arguments;

    return db_row(
               c,
               "SELECT space.name, team.name AS 'group', username AS owner, space.state = 'closed' AS is_closed, " NAMES_WITH(
                   "write") " AS writers_json, " NAMES_WITH("read") " AS readers_json, " NAMES_WITH("none") " AS former_json"
                                                                                                            " FROM space JOIN team ON team.id = team_id JOIN person ON person.id = owner_id WHERE space.id = ?",
               IN(id), &arguments)
        && storage_call(c, verb, arguments, result);
}

bool folder_ensure(struct ctx *c, const struct space *folder)
{
    json_t *made;

    return call_with_members(c, "folder.ensure", folder->id, &made)
        && db_run(c, "UPDATE space SET path = ? WHERE id = ?", IN(j_text(made, "path"), folder->id));
}

static bool spread_members(struct ctx *c, int64_t id)
{
    struct space folder;
    json_t *outcome;

    if (!space_get(c, id, &folder))
        return recover_from(c, E_NOT_FOUND);
    return text_equal(folder.state, "deleting")
        || (call_with_members(c, "folder.spread", id, &outcome)
            && db_run(c, "UPDATE space SET skipped_files = ? WHERE id = ?", IN(j_int(outcome, "skipped"), id)));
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

const struct task_kind spread_members_task = {
    "spread_members",      "Apply a folder's members to its files", LANE_MEMBERS,
    .run = spread_members, .failed = space_report_failure,          .never_tires = true};
const struct task_kind delete_folder_task = {"delete_folder", "Delete a shared folder", LANE_SCAN, .run = erase};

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

    return db_run(c, "INSERT INTO space_member VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET access = excluded.access",
                  IN(id, person_id, access))
        && db_one(c, "SELECT count(*) FROM space_member WHERE space_id = ? AND access <> 'none'", IN(id), OUT(&count))
        && (count <= MAX_FOLDER_MEMBERS
            || fail(c, E_CONFLICT, "A folder can have at most %d members.", MAX_FOLDER_MEMBERS));
}

/* Someone who has left since they were named is passed over. */
static bool enrol(struct ctx *c, int64_t id, const json_t *names, const char *access)
{
    return db_run(c,
                  "INSERT OR IGNORE INTO space_member SELECT ?, id, ? FROM person"
                  " WHERE state = 'active' AND username IN (SELECT value FROM json_each(?))",
                  IN(id, access, j_dump(c, names)));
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
        && task_add(c, &spread_members_task, folder->id);
}

static bool tell(struct ctx *c, int64_t person_id, const struct space *folder, const char *news)
{
    return person_id == c->actor.id
        || people_mail(c, person_id, news,
                       text_format(c, "%s. It is at %s.\n\n%s", news, folder->path,
                                   site_link(c, "%s", space_page(c, folder->id))));
}

static bool check_is_not_owner(struct ctx *c, const struct space *folder, int64_t person_id)
{
    return person_id != folder->owner_id
        || fail(c, E_CONFLICT, "The owner can always write. Hand the folder over first.");
}

bool folder_set_member(struct ctx *c, const struct space *folder, const char *username, const char *access)
{
    const char *rights = text_equal(access, "write") ? "read and write" : "read";
    int64_t person_id;

    return check_can_change(c, folder) && folder_find_person(c, "username", username, &person_id)
        && check_is_not_owner(c, folder, person_id) && put_member(c, folder->id, person_id, access)
        && apply(c, folder, "folder.member_set", text_format(c, "%s: %s", username, access))
        && tell(c, person_id, folder, text_format(c, "You can %s the folder %s", rights, folder->name));
}

bool folder_remove_member(struct ctx *c, const struct space *folder, const char *username)
{
    int64_t person_id;

    return check_can_change(c, folder)
        && (db_one(c,
                   "SELECT person_id FROM space_member JOIN person ON person.id = person_id"
                   " WHERE space_id = ? AND username = ? AND access <> 'none'",
                   IN(folder->id, username), OUT(&person_id))
            || not_found(c, "The folder has no such member."))
        && check_is_not_owner(c, folder, person_id) && put_member(c, folder->id, person_id, "none")
        && apply(c, folder, "folder.member_removed", username);
}

bool folder_hand_over(struct ctx *c, const struct space *folder, const char *username)
{
    int64_t person_id;

    return check_can_change(c, folder) && folder_find_person(c, "owner", username, &person_id)
        && put_member(c, folder->id, person_id, "write")
        && db_run(c, "UPDATE space SET owner_id = ? WHERE id = ?", IN(person_id, folder->id))
        && apply(c, folder, "folder.handed_over", username)
        && tell(c, person_id, folder, text_format(c, "You now own the folder %s", folder->name));
}

bool folder_extend(struct ctx *c, const struct space *folder, int64_t ends_at)
{
    return check_can_change(c, folder)
        && db_run(c,
                  "UPDATE space SET state = 'open', ends_at = ?, reminded_days = (? - :now) / 86400 + 1 WHERE id = ?",
                  IN(ends_at, ends_at, folder->id))
        && apply(c, folder, "folder.extended", clock_rfc3339(c, ends_at));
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
        && people_mail_admins(c, news,
                              text_format(c, "%s is closed. You can extend it or delete it.\n\n%s", folder->path,
                                          site_link(c, "%s", space_page(c, folder->id))));
}

bool folder_delete(struct ctx *c, const struct space *folder)
{
    bool is_syncing;

    if (!check_can_change(c, folder)
        || !db_one(c, "SELECT " SPACE_IS_SYNCING " FROM space WHERE id = ?", IN(folder->id), OUT(&is_syncing)))
        return false;
    if (!text_equal(folder->state, "closed") || is_syncing)
        return fail(c, E_CONFLICT, "A folder can be deleted only after it has ended and been closed.");
    return db_run(c, "UPDATE space SET state = 'deleting' WHERE id = ?", IN(folder->id))
        && space_audit(c, "folder.deleting", folder, folder->path) && task_add(c, &delete_folder_task, folder->id)
        && (!folder->owner_id
            || people_mail(c, folder->owner_id, text_format(c, "The folder %s is being deleted", folder->name),
                           text_format(c, "%s has had %s deleted, with all its files.", c->actor.name, folder->path)));
}
