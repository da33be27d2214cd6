#include "server/features/storage/handlers.h"

#include "base/size.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/throttle.h"
#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"
#include "server/features/storage/ends.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/kinds.h"
#include "server/features/storage/scans.h"
#include "server/features/storage/storage.h"
#include "server/features/storage/usage.h"
#include "server/features/storage/views.h"

static const struct throttle scans = {"scans by", 20, HOUR}, member_changes = {"changes of members by", 300, HOUR};

bool path_space(struct request *r, struct space *space)
{
    int64_t id;

    return path_int(r, "id", &id) && space_find(r->c, id, space);
}

static bool add_chart(struct ctx *c, struct request *r, int64_t space_id, json_t **history)
{
    if (!view_history(c, space_id, history))
        return false;
    j_set(r->view, "chart", r->is_api ? NULL : view_chart(c, *history));
    return true;
}

static bool list_spaces(struct ctx *c, struct request *r)
{
    json_t *led, *history, *others;
    struct table mine;

    if (!db_rows(c, "SELECT * FROM my_site_space ORDER BY kind DESC, path", IN(), &others)
        || !storage_my_spaces(c, &mine) || !view_led_spaces(c, &led)
        || !add_chart(c, r, mine.row_count ? table_cell(&mine, 0, "id")->integer : 0, &history))
        return false;
    j_set(r->view, "led", led);
    if (!reply_whole_list(r, mine))
        return false;
    j_set(r->value, "others", others);
    return true;
}

static bool show_space(struct ctx *c, struct request *r)
{
    json_t *value, *grants, *members, *history, *scan, *walk;
    struct space space;

    if (!path_space(r, &space) || !view_space(c, space.id, &value) || !view_grants(c, space.id, &grants)
        || !add_chart(c, r, space.id, &history) || !scan_latest(c, &space, &scan)
        || !db_rows(c,
                    "SELECT username, access, person_id = :owner_id AS is_owner FROM space_member"
                    " JOIN person ON person.id = person_id WHERE space_id = :id AND access <> 'none'"
                    " ORDER BY is_owner DESC, username",
                    IN(space.owner_id, space.id), &members))
        return false;
    if (!db_row(c,
                "SELECT (SELECT json_group_array(json_set(value, '$.is_deleting',"
                " json(iif(value ->> 'inode' IN (SELECT inode FROM private_folder_deletion"
                " WHERE space_id = space.id), 'true', 'false')))) FROM json_each(private_folders) WHERE :admin"
                " OR owner_id = :me) AS private_folders_json, EXISTS (SELECT 1 FROM task_progress task"
                " WHERE task.kind = :name AND subject_id = space.id AND NOT is_low_priority) AS is_applying_members"
                " FROM space WHERE space.id = :id",
                IN(apply_acls_task.name, space.id), &walk))
        return false;
    json_object_update(value, walk);
    j_set(value, "grants", grants);
    j_set(value, "members", members);
    j_set(value, "history", history);
    j_set(value, "scan", scan);
    j_set(r->view, "space_id", space.id);
    j_set(r->view, "is_mine", space.is_mine);
    j_set(r->view, "can_manage",
          (bool)(c->actor.is_admin || (space.owner_id == c->actor.id && text_equal(space.state, "open"))));
    j_set(r->view, "can_change_members",
          (bool)(j_bool(r->view, "can_manage") && !text_equal(space.sharing, "team_group")));
    j_set(r->view, "base", space.limit_bytes ? size_format_exact(c, j_int(value, "base_bytes")) : NULL);
    return reply_value(r, value);
}

static bool show_more(struct ctx *c, struct request *r)
{
    int64_t grant_id = 0;
    json_t *folders, *grant = NULL;

    if (!input_int(r, "grant", &grant_id)
        || !db_rows(c,
                    "SELECT name, name = ? AS is_chosen FROM space WHERE kind = 'folder' AND owner_id = :me"
                    " AND state = 'open' ORDER BY name",
                    IN(input_bytes(r, "folder").data), &folders)
        || !(!grant_id
             || db_row(c,
                       "SELECT storage_grant.id, extra_bytes, storage_grant.ends_at, path FROM storage_grant"
                       " JOIN visible_space space ON space.id = space_id WHERE storage_grant.id = ?",
                       IN(grant_id), &grant)
             || not_found(c, "There is no such grant.")))
        return false;
    j_set(r->view, "folders", folders);
    j_set(r->view, "grant", grant);
    j_set(r->view, "is_extension", (bool)(grant_id || input_flag(r, "extend")));
    if (storage_config.policy_bytes)
        j_set(r->view, "policy",
              OBJECT(c, {"bytes", J(storage_config.policy_bytes)}, {"seconds", J(storage_config.policy_seconds)},
                     {"total_bytes", J(storage_config.policy_total_bytes)}));
    return show_page(c, r);
}

static bool ask_for_more(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &storage_kind);
}

static bool show_new_folder(struct ctx *c, struct request *r)
{
    json_t *groups;

    if (!db_rows(c, "SELECT name, name = ? AS is_chosen FROM team WHERE id IN my_team ORDER BY name",
                 IN(input_bytes(r, "group").data), &groups))
        return false;
    const char *sharing;
    if (!folder_sharing_of_new(c, &sharing))
        return false;
    j_set(r->view, "groups", groups);
    j_set(r->view, "sharing", sharing);
    return show_page(c, r);
}

static bool ask_for_folder(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &folder_kind);
}

static bool scan_space(struct ctx *c, struct request *r)
{
    struct space space;

    return throttle_spend(c, &scans, c->actor.name) && tx_begin(c)
        && tx_end(c, path_space(r, &space) && scan_start(c, &space))
        && reply_done(r, space_page(c, space.id), "The scan has started. It takes a minute at most.");
}

/* To change a closed folder's members the agent must make it writable for a moment. */
static bool path_own_folder(struct request *r, struct space *folder)
{
    struct ctx *c = r->c;

    if (!path_space(r, folder))
        return false;
    if (c->actor.is_admin)
        return true;
    if (folder->owner_id != c->actor.id)
        return fail(c, E_FORBIDDEN, "Only the folder's owner, or an admin, can do that.");
    return !text_equal(folder->state, "closed")
        || fail(c, E_CONFLICT, "This folder has ended. Ask for more time, or ask an admin to change its members.");
}

static bool input_access(struct request *r, const char **access)
{
    if (!input_line(r, "access", OPTIONAL, 20, access))
        return false;
    *access = **access ? *access : "write";
    return text_has_word("write read", *access) || fail_field(r->c, "access", "Access must be write or read.");
}

static bool set_member(struct ctx *c, struct request *r)
{
    const char *username, *access;
    struct space folder;

    return throttle_spend(c, &member_changes, c->actor.name) && tx_begin(c)
        && tx_end(c, path_own_folder(r, &folder) && input_line(r, "username", REQUIRED, 100, &username)
                         && input_access(r, &access) && people_spell(c, username, &username)
                         && folder_set_member(c, &folder, username, access))
        && reply_done(r, space_page(c, folder.id), "The member is being added to the folder and its files.");
}

static bool remove_member(struct ctx *c, struct request *r)
{
    struct space folder;

    return tx_begin(c)
        && tx_end(c, path_own_folder(r, &folder) && folder_remove_member(c, &folder, path_text(r, "username")))
        && reply_done(
               r, space_page(c, folder.id),
               text_equal(folder.sharing, "acl")
                   ? "The member is being removed. Their shared files pass to the owner."
                   : "The member is being removed. Logins and jobs that they have now keep their access until they end.");
}

static bool hand_over(struct ctx *c, struct request *r)
{
    struct space folder;
    const char *owner;

    return throttle_spend(c, &member_changes, c->actor.name) && tx_begin(c)
        && tx_end(c, path_own_folder(r, &folder) && input_line(r, "owner", REQUIRED, 100, &owner)
                         && people_spell(c, owner, &owner) && folder_hand_over(c, &folder, owner))
        && reply_done(r, space_page(c, folder.id), "The folder is handed over.");
}

static bool apply_members(struct ctx *c, struct request *r)
{
    struct space folder;

    return throttle_spend(c, &scans, c->actor.name) && tx_begin(c)
        && tx_end(c, path_own_folder(r, &folder) && folder_walk(c, &folder))
        && reply_done(r, space_page(c, folder.id), "The members are being applied to every file.");
}

static bool delete_private_folder(struct ctx *c, struct request *r)
{
    struct space folder;

    return tx_begin(c) && tx_end(c, path_space(r, &folder) && folder_delete_private(c, &folder, path_text(r, "inode")))
        && reply_done(r, space_page(c, folder.id), "The directory is being deleted.");
}

#define ON_SPACE_PAGE .form = "/storage/:id"

static const struct route routes[] = {
    {GET, "/storage", SIGNED_IN, list_spaces, "storage/index", .menu = "Storage", .menu_group = MENU_RESOURCES},
    {GET, "/storage/more", SIGNED_IN, show_more, "storage/more", .is_page_only = true},
    {POST, "/storage/more", SIGNED_IN, ask_for_more, .form = "/storage/more", .pool = WAITS, .is_page_only = true},
    {GET, "/storage/new-folder", SIGNED_IN, show_new_folder, "storage/new-folder", .is_page_only = true},
    {POST, "/storage/new-folder", SIGNED_IN, ask_for_folder, .form = "/storage/new-folder", .pool = WAITS,
     .is_page_only = true},
    {GET, "/storage/:id", SIGNED_IN, show_space, "storage/show"},
    {POST, "/storage/:id/scan", SIGNED_IN, scan_space, ON_SPACE_PAGE, .scope = &storage_scope},
    {POST, "/storage/:id/members", SIGNED_IN, set_member, ON_SPACE_PAGE, .scope = &storage_scope},
    {DELETE, "/storage/:id/members/:username", SIGNED_IN, remove_member, ON_SPACE_PAGE, .scope = &storage_scope},
    {POST, "/storage/:id/owner", SIGNED_IN, hand_over, ON_SPACE_PAGE, .scope = &storage_scope},

    {POST, "/storage/:id/apply-members", SIGNED_IN, apply_members, ON_SPACE_PAGE, .scope = &storage_scope},
    {DELETE, "/storage/:id/private/:inode", ADMIN, delete_private_folder, ON_SPACE_PAGE, .scope = &admin_scope},
    {GET, "/quotas", ADMIN, list_quotas, "storage/quotas", .menu = "Quotas", .badge = count_needing_admin},
    {GET, "/quotas/adopt", ADMIN, show_adopt, "storage/adopt", .is_page_only = true},
    {POST, "/quotas/adopt", ADMIN, adopt_space, .form = "/quotas/adopt", .scope = &admin_scope, .pool = WAITS},
    {POST, "/storage/grants/:id/end", ADMIN, end_grant_now, .scope = &admin_scope},
    {POST, "/storage/:id/repair", ADMIN, repair_space, ON_SPACE_PAGE, .scope = &admin_scope},
    {POST, "/storage/:id/base", ADMIN, set_base, ON_SPACE_PAGE, .scope = &admin_scope},
    {POST, "/storage/:id/extend", ADMIN, extend_folder, ON_SPACE_PAGE, .scope = &admin_scope},
    {POST, "/storage/:id/delete", ADMIN, delete_folder, ON_SPACE_PAGE, .scope = &admin_scope},
    {0},
};

const struct scope storage_scope = {"storage", "Manage your shared folders and models"};

const struct feature storage_feature = {
    .settings = storage_settings,
    .routes = routes,
    .tasks = TASKS(&sync_home_task, &sync_folder_task, &follow_base_task, &apply_storage_task, &apply_folder_task,
                   &apply_acls_task, &delete_folder_task, &scan_task),
    .request_kinds = REQUEST_KINDS(&storage_kind, &folder_kind),
    .workers = WORKERS(&storage_timekeeper, &home_reader, &folder_reader, &other_reader),
    .scopes = SCOPES(&storage_scope),
    .start = spaces_start,
    .handover_panel = spaces_add_to_handover,
    .restored = spaces_follow_restore,
};
