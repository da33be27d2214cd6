#include "agent/daemon/storage/sharing.h"

#include "agent/daemon/directory/access_groups.h"
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"

/* A kind of record that holds a struct sharing as JSON. A folder without one has ACLs. */
#define SHARING "folder-sharing"

const char *sharing_of_new_folders(void)
{
    if (!folders_use_groups)
        return BY_ACL;
    return account_backend->add_group ? BY_OWN_GROUP : BY_TEAM_GROUP;
}

bool sharing_read(struct ctx *c, const char *folder, struct sharing *sharing)
{
    json_t *record;

    if (!record_read_json(c, SHARING, folder, &record))
        return false;
    *sharing = (struct sharing){j_text(record, "way") ? j_text(record, "way") : BY_ACL, j_text(record, "account"),
                                j_text(record, "unix_group"), (gid_t)j_int(record, "gid")};
    return true;
}

static bool sharing_write(struct ctx *c, const char *folder, const struct sharing *sharing)
{
    return record_write_json(c, SHARING, folder,
                             OBJECT(c, {"way", J(sharing->way)}, {"account", J(sharing->account)},
                                    {"unix_group", J(sharing->unix_group)}, {"gid", J((int64_t)sharing->gid)}));
}

bool sharing_begin(struct ctx *c, const char *folder)
{
    return sharing_write(c, folder, &(struct sharing){sharing_of_new_folders()});
}

bool sharing_prepare(struct ctx *c, const struct call *call, const struct space *folder)
{
    struct sharing sharing = {sharing_of_new_folders()};
    struct unix_group team;
    if (folder->dir.project && !sharing_read(c, folder->name, &sharing))
        return false;
    if (!call_name(c, call, "group", &sharing.account) || !managed_group(c, sharing.account, &team))
        return false;
    if (!text_equal(sharing.way, BY_ACL) && json_array_size(j_get(call->arguments, "readers")))
        return refuse(c, "a folder that goes by a Unix group can have no members who only read.");
    if (text_equal(sharing.way, BY_TEAM_GROUP)) {
        if (!team.name)
            return refuse(c, "folders here belong to their group's Unix group, and %s has none.", sharing.account);
        sharing.unix_group = team.name;
        sharing.gid = team.gid;
    } else if (text_equal(sharing.way, BY_OWN_GROUP)) {
        struct access_group own = access_group_for(c, "folder", folder->name);

        if (!access_group_ensure(c, &own, j_get(call->arguments, "writers")))
            return false;
        sharing.unix_group = own.name;
        sharing.gid = own.gid;
    }
    return sharing_write(c, folder->name, &sharing);
}

bool sharing_end(struct ctx *c, const char *folder)
{
    struct sharing sharing;

    if (!sharing_read(c, folder, &sharing))
        return false;
    if (text_equal(sharing.way, BY_OWN_GROUP) && sharing.unix_group
        && !access_group_ensure(c, &(struct access_group){sharing.unix_group, folder}, j_array(c)))
        return false;
    return record_remove(c, SHARING, folder);
}
