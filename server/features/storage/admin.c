/* The admins' handlers. */
#include "server/features/storage/handlers.h"

#include "base/names.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/features/storage/ends.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/kinds.h"
#include "server/features/storage/storage.h"
#include "server/features/storage/views.h"

static bool count_concerns(struct ctx *c, json_t **counts)
{
    return db_row(c,
                  "SELECT count(*) FILTER (WHERE used_bytes > base_bytes"
                  " AND used_bytes > total_limit_bytes) AS 'over', count(*) FILTER (WHERE is_drifted) AS drifted,"
                  " count(*) FILTER (WHERE state = 'closed') AS closed FROM space_status",
                  IN(), counts);
}

bool count_needing_admin(struct ctx *c, int64_t *count)
{
    json_t *counts;

    if (!count_concerns(c, &counts))
        return false;
    *count = j_int(counts, "over") + j_int(counts, "drifted") + j_int(counts, "closed");
    return true;
}

bool list_quotas(struct ctx *c, struct request *r)
{
    json_t *volumes, *counts;
    struct table spaces;
    const char *only, *search;
    int64_t before;

    if (!input_line(r, "only", OPTIONAL, 20, &only)
        || !(!*only || text_has_word("over drifted closed", only)
             || fail_field(c, "only", "Only must be over, drifted or closed."))
        || !input_line(r, "search", OPTIONAL, 100, &search) || !input_cursor(r, &before)
        || !view_all_spaces(c, only, text_lower(c, search), before, &spaces) || !view_volumes(c, "", &volumes)
        || !count_concerns(c, &counts) || !reply_list(r, spaces))
        return false;
    j_set(r->value, "volumes", volumes);
    j_set(r->view, "counts", counts);
    j_set(r->view, "only", only);
    return true;
}

bool show_adopt(struct ctx *c, struct request *r)
{
    json_t *groups;
    const char *sharing;

    if (!groups_on_offer(c, input_bytes(r, "group").data, &groups) || !folder_sharing_of_new(c, &sharing))
        return false;
    j_set(r->view, "sharing", sharing);
    j_set(r->view, "groups", groups);
    return show_page(c, r);
}

struct adoption {
    const char *kind, *name;
    int64_t owner_id, team_id, ends_at;
    json_t *writers, *readers; /* NULL for a home */
};

static bool read_folder(struct ctx *c, struct request *r, struct adoption *adoption)
{
    const char *owner, *group;

    return input_line(r, "owner", REQUIRED, 100, &owner) && folder_find_person(c, "owner", owner, &adoption->owner_id)
        && input_line(r, "group", REQUIRED, 100, &group)
        && (groups_named(c, group, &adoption->team_id) || invalid_if_not_found(c, "group"))
        && input_members(r, owner, &adoption->writers, &adoption->readers)
        && input_future(r, "until", &adoption->ends_at);
}

static bool read_adoption(struct ctx *c, struct request *r, struct adoption *adoption)
{
    if (!input_line(r, "kind", REQUIRED, 20, &adoption->kind))
        return false;
    if (text_equal(adoption->kind, "folder"))
        return input_folder_name(r, &adoption->name) && read_folder(c, r, adoption);
    if (!input_line(r, "name", REQUIRED, 100, &adoption->name))
        return false;
    if (!name_is_usable(adoption->name))
        return fail_field(c, "name", "The name must be " SITE_NAME_RULE ".");
    return (text_equal(adoption->kind, "home") || fail_field(c, "kind", "Kind must be home or folder."))
        && db_one(c, "SELECT (SELECT id FROM person WHERE username = ? AND home IS NOT NULL)", IN(adoption->name),
                  OUT(&adoption->owner_id));
}

/* Its volume may not have been read yet. */
static bool place_on_volume(struct ctx *c, int64_t id, const json_t *found)
{
    const char *volume = j_text(found, "volume");

    return db_run(c, "INSERT OR IGNORE INTO volume (kind) VALUES (?)", IN(volume))
        && db_run(c, "UPDATE space SET other_volume = nullif(:volume, kind) WHERE id = :id", IN(volume, id));
}

static bool add_adopted(struct ctx *c, const struct adoption *adoption, const json_t *found, struct space *space)
{
    int64_t id;

    return (db_one(c,
                   "INSERT INTO space (kind, name, path, state, owner_id, team_id, base_bytes, limit_files,"
                   " used_bytes, created_at, ends_at) VALUES (:kind, :name, :path, 'open', nullif(:owner_id, 0),"
                   " nullif(:team_id, 0), nullif(:limit_bytes, 0), :limit_files, :used_bytes, :now,"
                   " nullif(:ends_at, 0)) RETURNING id",
                   IN(adoption->kind, adoption->name, j_text(found, "path"), adoption->owner_id, adoption->team_id,
                      j_int(found, "limit_bytes"), j_int(found, "limit_files"), j_int(found, "used_bytes"),
                      adoption->ends_at),
                   OUT(&id))
            || (c->error.code == E_CONFLICT && reword(c, "The portal already manages %s.", j_text(found, "path"))))
        && place_on_volume(c, id, found) && space_get(c, id, space)
        && space_audit(c, "storage.adopted", space, space->path)
        && (!space->is_folder
            || (folder_enrol(c, id, adoption->writers, adoption->readers) && space_sync_later(c, id)
                && task_add(c, &apply_acls_task, id)));
}

bool adopt_space(struct ctx *c, struct request *r)
{
    struct adoption adoption = {0};
    json_t *found, *value;
    struct space space;

    return read_adoption(c, r, &adoption)
        && storage_call(c, "storage.adopt", OBJECT(c, {"kind", J(adoption.kind)}, {"name", J(adoption.name)}), &found)
        && tx_begin(c) && tx_end(c, add_adopted(c, &adoption, found, &space)) && view_space(c, space.id, &value)
        && reply_created(r, value, space_page(c, space.id), "Adopted, with the limit that it had.");
}

bool end_grant_now(struct ctx *c, struct request *r)
{
    int64_t id, space_id;

    return path_int(r, "id", &id) && tx_begin(c) && tx_end(c, grant_end(c, id, &space_id))
        && reply_done(r, space_page(c, space_id), "The grant has ended. The new limit is being applied.");
}

/* Until a folder is made, its request is what sets it up. */
static bool path_made_space(struct request *r, struct space *space)
{
    return path_space(r, space)
        && (text_has_word("open closed", space->state)
            || fail(r->c, E_CONFLICT, "This folder is being made or deleted."));
}

bool repair_space(struct ctx *c, struct request *r)
{
    struct space space;

    return tx_begin(c) && tx_end(c, path_made_space(r, &space) && space_repair(c, &space))
        && reply_done(r, space_page(c, space.id), "The portal's limit is being set again.");
}

static bool change_base(struct ctx *c, struct request *r, const struct space *space)
{
    int64_t bytes, files = space->limit_files;

    return input_amount(r, "base", &bytes) && input_int(r, "files", &files)
        && (files <= UINT32_MAX || fail_field(c, "files", "That is too many files. 0 means no limit."))
        && space_set_base(c, space, bytes, files);
}

bool set_base(struct ctx *c, struct request *r)
{
    struct space space;

    return tx_begin(c) && tx_end(c, path_made_space(r, &space) && change_base(c, r, &space))
        && reply_done(r, space_page(c, space.id), "The new limit is being applied.");
}

bool extend_folder(struct ctx *c, struct request *r)
{
    struct space folder;
    int64_t until;

    return tx_begin(c)
        && tx_end(c, path_space(r, &folder) && input_until(r, &until) && folder_extend(c, &folder, until))
        && reply_done(r, space_page(c, folder.id), "The folder has its new end.");
}

static bool check_confirmed(struct ctx *c, struct request *r, const struct space *folder)
{
    const char *typed;

    return input_line(r, "confirm", OPTIONAL, 100, &typed)
        && (text_equal(typed, folder->name)
            || fail_field(c, "confirm", "To delete it, type its name: %s.", folder->name));
}

bool delete_folder(struct ctx *c, struct request *r)
{
    struct space folder;

    return tx_begin(c)
        && tx_end(c, path_space(r, &folder) && check_confirmed(c, r, &folder) && folder_delete(c, &folder))
        && reply_done(r, "/quotas", "The folder is being deleted.");
}

bool storage_adopt_home(struct ctx *c, int64_t person_id, const char *name)
{
    struct adoption adoption = {"home", name, person_id};
    struct space space;
    json_t *found;

    return storage_call(c, "storage.adopt", OBJECT(c, {"kind", J("home")}, {"name", J(name)}), &found) && tx_begin(c)
        && tx_end(c, add_adopted(c, &adoption, found, &space));
}
