/* What a restore must learn from the cluster, besides the directory's survey: who can use each shared folder, and which
 * shares a boost has raised. It changes nothing. */
#include "agent/daemon/directory/listing.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/storage/work.h"
#include "agent/daemon/verbs.h"

#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/storage/sharing.h"
#include <acl/libacl.h>
#include <errno.h>

#include <pwd.h>
#include <sys/acl.h>

static void list_members(acl_t acl, json_t *writers, json_t *readers)
{
    acl_entry_t entry;

    for (int which = ACL_FIRST_ENTRY; acl_get_entry(acl, which, &entry) == 1; which = ACL_NEXT_ENTRY) {
        acl_permset_t rights;
        acl_tag_t tag;

        if (acl_get_tag_type(entry, &tag) != 0 || tag != ACL_USER || acl_get_permset(entry, &rights) != 0)
            continue;

        uid_t *uid = acl_get_qualifier(entry);
        if (uid)
            j_push(acl_get_perm(rights, ACL_WRITE) == 1 ? writers : readers, (int64_t)*uid);
        acl_free(uid);
    }
}

static void list_group(struct ctx *c, const char *group, json_t *uids)
{
    json_t *members = lookup_members(c, group), *name;
    size_t i;

    json_array_foreach (members, i, name) {
        const struct passwd *entry = getpwnam(json_string_value(name));
        if (entry)
            j_push(uids, (int64_t)entry->pw_uid);
    }
}

/* The default ACL has the members of a closed folder too. */
static bool look_at_folder(struct ctx *c, struct call *call, void *state)
{
    json_t *writers = j_array(c), *readers = j_array(c);
    const struct space *space = state;
    struct stat status;

    if (!space_look(c, space, &status))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;

    struct sharing sharing;
    if (!sharing_read(c, space->name, &sharing))
        return false;
    if (text_equal(sharing.way, BY_ACL)) {
        acl_t acl = acl_get_file(space->path, ACL_TYPE_DEFAULT);
        if (!acl)
            return fail_errno(c, E_UNAVAILABLE, "The agent cannot read the members of %s", space->path);
        list_members(acl, writers, readers);
        acl_free(acl);
    } else if (sharing.unix_group) {
        list_group(c, sharing.unix_group, writers);
    }
    j_set(call->result, "account", sharing.account);
    json_object_update(call->result, OBJECT(c, {"path", J(space->path)}, {"gid", J((int64_t)status.st_gid)},
                                            {"writers", J(writers)}, {"readers", J(readers)}));
    return true;
}

static bool describe_folder(struct ctx *c, const char *name, json_t *item, void *state)
{
    struct space space;
    int64_t is_closed;

    if (!space_named(c, &folders, name, &space) || !record_read(c, CLOSED_FOLDERS, name, &is_closed))
        return false;
    j_set(item, "is_closed", (bool)is_closed);
    j_set(item, "is_recorded", (bool)space.dir.project);
    return !space.dir.project
        || volume_run(c, &(struct call){j_object(c), item, -1}, &folders, "look", look_at_folder, &space);
}

static bool describe_boost(struct ctx *c, const char *name, json_t *item, void *state)
{
    json_t *raised;

    return record_read_json(c, RAISED_SHARES, name, &raised) && json_object_update(item, raised) == 0;
}

bool verb_restore_survey(struct ctx *c, struct call *call)
{
    return listing_begin(c, call)
        && (!*folders.quota.root
            || listing_add_each(c, call, record_names(c, folders.holds), describe_folder, "folder", NULL))
        && listing_add_each(c, call, record_names(c, RAISED_SHARES), describe_boost, "boost", NULL)
        && listing_end(c, call);
}
