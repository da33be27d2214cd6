/* Making, closing and deleting shared folders. */
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/acl_members.h"
#include "agent/daemon/storage/room.h"
#include "agent/daemon/storage/work.h"
#include "base/file.h"

#include <acl/libacl.h>
#include <errno.h>
#include <grp.h>

static bool set_read_only(struct ctx *c, struct space *space, bool is_read_only)
{
    const struct quota_backend *backend = folders.quota.backend;

    return !backend->set_read_only || backend->set_read_only(c, &folders.quota, &space->dir, is_read_only);
}

struct top {
    gid_t group;
    mode_t mode;
    acl_t access, inherited; /* NULL where it goes by its group */
    bool is_closed;
};

static bool describe_top(struct ctx *c, const struct acl_members *members, bool is_closed, struct top *top)
{
    /* Where nothing can stop a member from writing to their own files, closing keeps everyone out. */
    const char *readers_rights = !is_closed || folders.quota.backend->set_read_only ? "r-x" : NULL;

    *top = (struct top){members->group, members->group ? 02770 : 0770, .is_closed = is_closed};
    if (!members->has_acls) {
        top->mode = !is_closed ? 02770 : readers_rights ? 02750 : 02700;
        return true;
    }
    return build_acl(c, members, 0770, is_closed ? readers_rights : "rwx", readers_rights, &top->access)
        && build_acl(c, members, 0770, "rwx", "r-x", &top->inherited);
}

static bool has_top(const char *path, const struct top *top)
{
    struct stat status;

    return lstat(path, &status) == 0 && status.st_uid == 0 && status.st_gid == top->group
        && (status.st_mode & ALLPERMS) == top->mode
        && (top->access ? has_acl(path, ACL_TYPE_ACCESS, top->access) && has_acl(path, ACL_TYPE_DEFAULT, top->inherited)
                        : acl_extended_file(path) != 1);
}

static bool write_top(struct ctx *c, const char *path, const struct top *top)
{
    if (lchown(path, 0, top->group) == 0
        && (top->access ? put_acl(path, ACL_TYPE_ACCESS, top->access) && put_acl(path, ACL_TYPE_DEFAULT, top->inherited)
                        : drop_acls(path))
        && chmod(path, top->mode) == 0)
        return true;
    if (errno == ENOTSUP || errno == E2BIG || errno == ERANGE)
        return fail(c, E_UNAVAILABLE,
                    "The file system of %s cannot hold the folder's ACL (%m). Root can set [folders] members ="
                    " group in agent.conf, for new folders.",
                    path);
    return fail_errno(c, E_UNAVAILABLE, "The agent cannot set the members of %s", path);
}

/* A closed folder is left read-only whether its top could be written or not. */
static bool try_top(struct ctx *c, struct space *space, const struct top *top)
{
    bool is_written = has_top(space->path, top) || (set_read_only(c, space, false) && write_top(c, space->path, top));

    return set_read_only(c, space, top->is_closed) && is_written;
}

static bool set_top(struct ctx *c, struct space *space, const struct top *top)
{
    struct room room = {space};

    if (try_top(c, space, top))
        return true;

    struct error error = recover(c);
    if (!room_lend(c, &room))
        return false;
    if (!room.loans)
        return fail(c, error.code, "%s", error.message);

    bool is_set = try_top(c, space, top);
    return room_take_back(c, &room) && is_set;
}

bool folder_check(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;
    const char *name = space->dir.name;
    struct stat status;

    if (!space_look(c, space, &status))
        return false;
    if (space->dir.project || status.st_mode)
        return fail(c, E_CONFLICT, "%s already exists.", space->path);
    return !(getgrnam(name) || text_has_word(config.reserved_names, name))
        || fail(c, E_CONFLICT, "%s is the name of a user or a group on the cluster. Choose another.", name);
}

bool folder_ensure(struct ctx *c, struct call *call, void *state)
{
    bool is_closed = j_bool(call->arguments, "is_closed");
    struct space *space = state;
    struct stat status;
    struct acl_members members;
    struct top top;

    if (!read_acl_members(c, call, &members) || !describe_top(c, &members, is_closed, &top)
        || !space_look(c, space, &status)
        || !(space->dir.project
             || (folder_check(c, call, space) && space_take_project(c, space) && space_record(c, space))))
        return false;
    j_set(call->result, "path", space->path);
    j_set(call->result, "sharing", members.sharing.way);
    return (status.st_mode ? space_check_is_directory(c, space) : quota_make(c, &folders.quota, &space->dir))
        && set_top(c, space, &top) && record_write(c, CLOSED_FOLDERS, space->dir.name, is_closed);
}

/* The limit goes first, since a folder that is over it cannot be changed. */
static bool shut(struct ctx *c, struct space *space)
{
    return space_check_is_directory(c, space)
        && (!folders.quota.backend->set_read_only
            || quota_set(c, &folders.quota, &space->dir, (struct quota_amount){0}))
        && set_read_only(c, space, false)
        && (chmod(space->path, 0700) == 0 || fail_errno(c, E_UNAVAILABLE, "The agent cannot close %s", space->path));
}

bool folder_delete(struct ctx *c, struct call *call, void *state)
{
    struct space *space = state;
    struct stat status;
    int64_t is_closed;

    if (!space_look(c, space, &status) || !record_read(c, CLOSED_FOLDERS, space->dir.name, &is_closed))
        return false;
    if (!space->dir.project && !status.st_mode)
        return true;
    if (!space_check_is_managed(c, space))
        return false;
    if (!is_closed)
        return refuse(c, "%s has not been closed.", space->path);
    if (!(!status.st_mode || shut(c, space)) || !quota_remove(c, &folders.quota, &space->dir))
        return false;
    space->dir.project = 0;
    return space_record(c, space) && record_write(c, CLOSED_FOLDERS, space->dir.name, 0);
}
