/* The request kind `folder`: a new shared folder. */
#include "server/features/storage/kinds.h"

#include "base/size.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/spaces.h"
#include "server/features/storage/storage.h"

enum { STEPS_BEFORE_MAKING = 1 };

static bool ask_if_free(struct ctx *c, const char *name)
{
    return storage_call(c, "folder.check", OBJECT(c, {"name", J(name)}), NULL);
}

/* When the agent cannot be asked the name passes, and is checked after approval. */
static bool read_name(struct ctx *c, struct request *r, const char **name)
{
    if (!input_folder_name(r, name))
        return false;
    if (ask_if_free(c, *name) || recover_from(c, E_UNAVAILABLE))
        return true;
    return c->error.code == E_CONFLICT && blame_field(c, "name");
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *name, *group;
    json_t *writers, *readers;
    int64_t bytes, until;
    struct person me;

    if (!people_me_on_cluster(c, &me) || !read_name(c, r, &name) || !input_line(r, "group", REQUIRED, 100, &group)
        || !(db_one(c, "SELECT id FROM team WHERE name = ? AND id IN my_team", IN(group), OUT(&request->team_id))
             || (recover_from(c, E_NOT_FOUND) && fail_field(c, "group", "You are not in a group called %s.", group)))
        || !input_members(r, me.username, &writers, &readers) || !input_amount(r, "size", &bytes)
        || !input_until(r, &until))
        return false;
    request->details = OBJECT(c, {"name", J(name)}, {"group", J(group)}, {"members", J(writers)},
                              {"readers", J(readers)}, {"size_bytes", J(bytes)}, {"until", J(clock_rfc3339(c, until))});
    request->summary = text_format(c, "Shared folder %s of %s for %s until %s", name, size_format(c, bytes), group,
                                   clock_format(c, until, "%-d %b %Y"));
    return true;
}

static bool taken(struct ctx *c, const char *name)
{
    ctx_set_error(c, E_CONFLICT, "name", "A folder called %s exists, or has been asked for.", name);
    return false;
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    const char *name = j_text(request->details, "name");
    bool is_taken;

    return db_one(c,
                  "SELECT EXISTS (SELECT 1 FROM space WHERE kind = 'folder' AND name = :name) OR EXISTS (SELECT 1"
                  " FROM request WHERE state = 'pending' AND kind = 'folder' AND details ->> 'name' = :name"
                  " AND id <> :id)",
                  IN(name, request->id), OUT(&is_taken))
        && (!is_taken || taken(c, name));
}

static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    return request_show_volume(c, r, "folder", j_int(request->details, "size_bytes"));
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *name = j_text(request->details, "name");
    int64_t until, id;

    if (!request_end(c, request, &until))
        return false;
    if (!db_one(c,
                "INSERT INTO space (kind, name, state, owner_id, team_id, base_bytes, limit_files, created_at,"
                " ends_at, reminded_days) VALUES ('folder', :name, 'making', :person_id, :team_id, :size_bytes,"
                " :base_files, :now, :until, (:until - :now) / 86400 + 1) RETURNING id",
                IN(name, request->person_id, request->team_id, j_int(request->details, "size_bytes"),
                   storage_config.base_files, until),
                OUT(&id)))
        return recover_from(c, E_CONFLICT) && taken(c, name);
    j_set(request->details, "space_id", id);
    return folder_enrol(c, id, j_get(request->details, "members"), j_get(request->details, "readers"));
}

static bool is_revocable(const struct request_row *request)
{
    return request->steps_done <= STEPS_BEFORE_MAKING;
}

static bool revoked(struct ctx *c, const struct request_row *request)
{
    return db_run(c, "DELETE FROM space WHERE id = ?", IN(j_int(request->details, "space_id")));
}

static bool check_name(struct ctx *c, const struct request_row *request)
{
    return ask_if_free(c, j_text(request->details, "name"));
}

static bool make_folder(struct ctx *c, const struct request_row *request)
{
    struct space folder;

    return space_get(c, j_int(request->details, "space_id"), &folder) && folder_ensure(c, &folder);
}

static bool set_limit(struct ctx *c, const struct request_row *request)
{
    return space_sync(c, j_int(request->details, "space_id"));
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    json_t *members, *member;
    struct space folder;
    size_t i;

    if (!space_get(c, j_int(request->details, "space_id"), &folder)
        || !db_run(c, "UPDATE space SET state = 'open', is_watched = 0 WHERE id = ?", IN(folder.id))
        || !space_audit(c, "folder.made", &folder, folder.path)
        || !db_column(c, "SELECT person_id FROM space_member WHERE space_id = ?", IN(folder.id), &members))
        return false;

    const char *text = text_format(c, "%s.\n\nYou are a member. It is at %s.\n\n%s", request->summary, folder.path,
                                   site_link(c, "%s", space_page(c, folder.id)));
    json_array_foreach (members, i, member)
        if (!message_person(c, json_integer_value(member), text_format(c, "The folder %s is ready", folder.name), text))
            return false;
    return true;
}

static const struct request_step steps[] = {
    {"Check that the name is free", check_name},
    {"Make the folder, with its members", make_folder},
    {"Set its limit", set_limit},
    {0},
};

const struct request_kind folder_kind = {"folder",
                                         steps,
                                         &apply_folder_task,
                                         .read = read_request,
                                         .opened = opened,
                                         .show = show,
                                         .approved = approved,
                                         .is_revocable = is_revocable,
                                         .revoked = revoked,
                                         .applied = applied};
