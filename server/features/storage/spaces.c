#include "server/features/storage/spaces.h"

#include "agent/client.h"
#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/storage.h"

struct storage_config storage_config;

static bool setting_files(struct ctx *c, const char *value, void *target)
{
    return text_to_int(value, target) || fail(c, E_INVALID, "must be a whole number, or 0 for no limit");
}

const struct setting storage_settings[] = {
    {"storage", "base_quota", setting_size, &storage_config.base_bytes, "500 GB"},
    {"storage", "base_files", setting_files, &storage_config.base_files, "5000000"},
    {"storage", "largest_request", setting_size, &storage_config.largest_request_bytes, "1 PB"},
    {"storage", "read_every", setting_duration, &storage_config.read_seconds, "5m"},
    {"storage", "approve_up_to", setting_size, &storage_config.policy_bytes, "0"},
    {"storage", "approve_for", setting_duration, &storage_config.policy_seconds, "30d"},
    {"storage", "approve_total", setting_size, &storage_config.policy_total_bytes, "1 TB"},
    {0},
};

static bool ignore_pulse(struct ctx *c, void *state, struct bytes data)
{
    return true;
}

bool storage_call(struct ctx *c, const char *verb, json_t *arguments, json_t **result)
{
    return agent_stream(c, verb, arguments, (struct sink){ignore_pulse}, result);
}

bool space_get(struct ctx *c, int64_t id, struct space *space)
{
    space->id = id;
    return db_one(c,
                  "SELECT owner_id, ends_at, kind, name, path, state, used_bytes, total_limit_bytes, limit_files,"
                  " kind = 'folder', is_mine, is_enforced, place, sharing FROM space_status space"
                  " JOIN place USING (place) WHERE id = ?",
                  IN(id),
                  OUT(&space->owner_id, &space->ends_at, &space->kind, &space->name, &space->path, &space->state,
                      &space->used_bytes, &space->limit_bytes, &space->limit_files, &space->is_folder, &space->is_mine,
                      &space->is_enforced, &space->place, &space->sharing))
        || not_found(c, "That folder has been deleted.");
}

bool space_find(struct ctx *c, int64_t id, struct space *space)
{
    return (db_one(c, "SELECT 1 FROM visible_space WHERE id = ?", IN(id), OUT())
            || not_found(c, "There is no such home or folder."))
        && space_get(c, id, space);
}

bool space_find_named(struct ctx *c, const char *kind, const char *name, struct space *space)
{
    int64_t id;

    return (db_one(c, "SELECT id FROM visible_space WHERE kind = :kind AND name = :name", IN(kind, name), OUT(&id))
            || not_found(c, text_format(c, "There is no %s called %s.", kind, name)))
        && space_get(c, id, space);
}

char *space_page(struct ctx *c, int64_t id)
{
    return text_format(c, "/storage/%" PRId64, id);
}

char *space_title(struct ctx *c, const struct space *space)
{
    return text_format(c, space->is_folder ? "the folder %s" : "the home of %s", space->name);
}

bool space_mail(struct ctx *c, const struct space *space, const char *subject, const char *text)
{
    return !space->owner_id
        || message_person(c, space->owner_id, subject,
                          text_format(c, "%s\n\n%s", text, site_link(c, "%s", space_page(c, space->id))));
}

bool space_audit(struct ctx *c, const char *action, const struct space *space, const char *detail)
{
    return audit(c, action, text_format(c, "%s %s", space->kind, space->name), detail);
}

/* A text that changes with anything that a sync sends. */
static bool describe_wanted(struct ctx *c, int64_t id, const char **wanted)
{
    return db_one(c,
                  "SELECT json_array(state = 'closed', limit_files, total_limit_bytes,"
                  " (SELECT group_concat(person_id || access) FROM space_member WHERE space_id = space.id))"
                  " FROM space_status space WHERE id = ?",
                  IN(id), OUT(wanted));
}

static bool send_to_agent(struct ctx *c, const struct space *space)
{
    return (!space->is_folder || folder_ensure(c, space))
        && storage_call(c, "storage.limit",
                        OBJECT(c, {"kind", J(space->kind)}, {"name", J(space->name)}, {"bytes", J(space->limit_bytes)},
                               {"files", J(space->limit_files)}),
                        NULL);
}

/* Two lanes can sync one space at once, and the older may land last. So each looks again afterwards. */
bool space_sync(struct ctx *c, int64_t id)
{
    const char *before, *after;
    struct space space;

    if (!describe_wanted(c, id, &before) || !space_get(c, id, &space))
        return recover_from(c, E_NOT_FOUND);
    if (text_equal(space.state, "deleting"))
        return true;
    if (!send_to_agent(c, &space))
        return false;
    if (!describe_wanted(c, id, &after))
        return recover_from(c, E_NOT_FOUND);
    return text_equal(before, after) ? db_run(c, "UPDATE space SET is_watched = 0, is_drifted = 0 WHERE id = ?", IN(id))
                                     : tx_begin(c) && tx_end(c, space_sync_later(c, id));
}

bool space_sync_later(struct ctx *c, int64_t id)
{
    struct space space;

    if (!space_get(c, id, &space))
        return recover_from(c, E_NOT_FOUND);
    return task_add(c, space.is_folder ? &sync_folder_task : &sync_home_task, id);
}

bool space_report_failure(struct ctx *c, int64_t id, const char *cause)
{
    struct space space;

    if (!space_get(c, id, &space))
        return recover_from(c, E_NOT_FOUND);
    return message_admins(c, text_format(c, "A change to %s is not in force", space_title(c, &space)),
                          text_format(c, "%s\n\n%s", cause, site_link(c, "/tasks")));
}

#define SYNCS .run = space_sync, .failed = space_report_failure, .retry_forever = true

const struct task_lane homes_lane = {"homes"}, folders_lane = {"folders"}, grants_lane = {"grants"},
                       base_quota_lane = {"base quota"}, members_lane = {"members"}, scan_lane = {"scan"};

const struct task_kind sync_home_task = {"sync_home", "Apply a home's limit", &homes_lane, SYNCS};
const struct task_kind sync_folder_task = {"sync_folder", "Apply a folder's limit and members", &folders_lane, SYNCS};
const struct task_kind follow_base_task = {"follow_base_quota", "Apply the new base quota", &base_quota_lane, SYNCS};

bool storage_ensure_home(struct ctx *c, int64_t person_id)
{
    int64_t id;

    return db_one(c,
                  "INSERT INTO space (kind, name, path, state, owner_id, base_bytes, limit_files, is_standard,"
                  " created_at) SELECT 'home', username, home, 'open', id, nullif(:base_bytes, 0), :base_files, 1,"
                  " :now FROM person WHERE id = :person_id ON CONFLICT DO UPDATE SET owner_id = excluded.owner_id"
                  " RETURNING id",
                  IN(storage_config.base_bytes, storage_config.base_files, person_id), OUT(&id))
        && space_sync(c, id);
}

bool storage_explain_full(struct ctx *c, const char *path, const char **sentence)
{
    const char *place;

    if (!db_one(c,
                "SELECT max(path) FROM space_status JOIN place USING (place) WHERE is_enforced AND is_mine"
                " AND instr(?, path || '/') = 1 AND (used_bytes >= 0.99 * total_limit_bytes OR (limits_files"
                " AND used_files >= nullif(limit_files, 0)))",
                IN(path), OUT(&place)))
        return false;
    *sentence = place
                  ? text_format(c, "%s has reached its quota. Free some space, or ask for more under Storage.", place)
                  : NULL;
    return true;
}

bool space_set_base(struct ctx *c, const struct space *space, int64_t bytes, int64_t files)
{
    return db_run(c, "UPDATE space SET base_bytes = :bytes, limit_files = :files, is_standard = 0 WHERE id = :id",
                  IN(bytes, files, space->id))
        && space_audit(c, "storage.base_changed", space,
                       text_format(c, "%s, %" PRId64 " files", size_format_exact(c, bytes), files))
        && space_sync_later(c, space->id);
}

bool space_repair(struct ctx *c, const struct space *space)
{
    return space_audit(c, "storage.repair_asked", space, NULL) && space_sync_later(c, space->id)
        && (!space->is_folder || task_add(c, &apply_acls_task, space->id));
}

static bool follow_settings(struct ctx *c)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(c,
                   "UPDATE space SET base_bytes = nullif(:base_bytes, 0), limit_files = :base_files"
                   " WHERE is_standard AND (base_bytes IS NOT nullif(:base_bytes, 0) OR limit_files <> :base_files)"
                   " RETURNING id",
                   IN(storage_config.base_bytes, storage_config.base_files), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!task_add(c, &follow_base_task, json_integer_value(id)))
            return false;
    return !json_array_size(ids)
        || audit(c, "storage.base_changed", "standard homes", size_format_exact(c, storage_config.base_bytes));
}

bool spaces_start(struct ctx *c)
{
    return tx_begin(c) && tx_end(c, follow_settings(c));
}

int64_t storage_base_bytes(void)
{
    return storage_config.base_bytes;
}

int64_t storage_base_files(void)
{
    return storage_config.base_files;
}
