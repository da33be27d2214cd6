/* Puts a folder's members on what is inside it. Members decide what is in the tree, and can change it meanwhile. */
#include "agent/daemon/managed.h"
#include "agent/daemon/storage/acl_members.h"
#include "agent/daemon/storage/private.h"
#include "agent/daemon/storage/room.h"
#include "agent/daemon/storage/work.h"
#include "base/file.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>

enum { MAX_DEPTH = 200, PULSE_ENTRIES = 200, MAX_ASKS_FOR_ROOM = 3, MAX_PRIVATE = 100 };

struct acl_walk {
    struct acl_members members;
    bool is_closed;
    acl_t inherited;
    dev_t device;
    const char *prefix; /* of every path inside */
    struct room room;
    int asks_for_room, error_number;
    int64_t seen, skipped, bytes;
    bool is_in_private;
    const json_t *to_delete; /* inode -> path */
    json_t *private, *deleted;
};

static bool apply_below(struct ctx *c, struct acl_walk *walk, int folder, int depth);

static const char *path_through(struct ctx *c, int fd)
{
    return text_format(c, "/proc/self/fd/%d", fd);
}

/* Empty if the name by which it was opened is gone. */
static const char *present_path(struct ctx *c, int fd)
{
    static const char gone[] = " (deleted)";
    char path[PATH_MAX] = "";
    ssize_t size = readlink(path_through(c, fd), path, sizeof path - 1), gone_size = sizeof gone - 1;

    return size >= gone_size && text_equal(path + size - gone_size, gone) ? "" : text_copy(c, path);
}

/* A file with a second name may really be somewhere else. `status` is older than the look at the path, so a link that
 * is taken away after it was opened does not pass for the file's only name. */
static bool may_change(struct ctx *c, const struct acl_walk *walk, int fd, const struct stat *status)
{
    return (S_ISDIR(status->st_mode) || (status->st_nlink == 1 && is_uid_of_a_user(c, status->st_uid)))
        && text_starts(present_path(c, fd), walk->prefix);
}

/* Owning gives every right, so what someone who may not write has shared passes to the folder's owner. What they kept
 * private does not: a file stays theirs, and a directory goes to root. */
static uid_t next_owner(const struct acl_members *members, const struct stat *status)
{
    mode_t shared = S_ISDIR(status->st_mode) ? S_IRGRP | S_IXGRP : S_IRGRP;

    if (!uids_include(members->readers, status->st_uid) && !uids_include(members->former, status->st_uid))
        return status->st_uid;
    if ((status->st_mode & shared) == shared)
        return members->owner;
    return S_ISDIR(status->st_mode) ? 0 : status->st_uid;
}

/* A copy keeps its mode, whose group bits become the ACL's mask and so bind every member. What members may read,
 * writers may use as its owner does. What is private stays so. */
static mode_t shared_mode(mode_t mode)
{
    return mode & S_IRGRP ? mode | (mode & S_IRWXU) >> 3 : mode;
}

/* Sets errno. */
static bool write_entry(struct ctx *c, const struct acl_walk *walk, int fd, const struct stat *status, acl_t access)
{
    const char *path = path_through(c, fd);
    uid_t owner = next_owner(&walk->members, status);

    if (!walk->members.has_acls) {
        /* The top alone keeps others out, so only the group's bits matter. A change of group clears a file's set-id
         * bits. */
        mode_t mode = S_ISDIR(status->st_mode) ? shared_mode(status->st_mode) | S_ISGID
                                               : shared_mode(status->st_mode) & ACCESSPERMS;

        if ((owner != status->st_uid || status->st_gid != walk->members.group)
            && fchownat(fd, "", owner, walk->members.group, AT_EMPTY_PATH) != 0)
            return false;
        return drop_acls(path)
            && ((mode & ALLPERMS) == (status->st_mode & ALLPERMS) || chmod(path, mode & ALLPERMS) == 0);
    }
    return (owner == status->st_uid || fchownat(fd, "", owner, (gid_t)-1, AT_EMPTY_PATH) == 0)
        && put_acl(path, ACL_TYPE_ACCESS, access)
        && (!S_ISDIR(status->st_mode) || put_acl(path, ACL_TYPE_DEFAULT, walk->inherited));
}

/* Notes errno, and lets the walk go on. What a later try would not mend is only counted. */
static bool pass_over(struct acl_walk *walk)
{
    if (errno == EPERM || errno == EACCES || errno == ENOTSUP)
        walk->skipped++;
    else if (errno != ENOENT)
        walk->error_number = errno;
    return true;
}

static bool change_room(struct ctx *c, struct room *room, bool (*change)(struct ctx *, struct room *))
{
    struct ctx locked = ctx_child(c);

    return ctx_return(c, &locked, volume_lock(&locked, &folders, "change") && change(&locked, room));
}

static bool change_entry(struct ctx *c, struct acl_walk *walk, int fd, const struct stat *status)
{
    bool is_open = !walk->is_closed;
    acl_t access;

    if (!build_acl(c, &walk->members, shared_mode(status->st_mode), is_open ? "rwx" : NULL, is_open ? "r-x" : NULL,
                   &access))
        return false;
    while (!write_entry(c, walk, fd, status, access)) {
        if ((errno != EDQUOT && errno != ENOSPC) || walk->asks_for_room == MAX_ASKS_FOR_ROOM)
            return pass_over(walk);
        walk->asks_for_room++;
        if (!change_room(c, &walk->room, room_lend))
            return false;
    }
    return true;
}

static bool apply_to_private(struct ctx *c, struct acl_walk *walk, int fd, const struct stat *status, int depth)
{
    const char *inode = text_format(c, "%ju", (uintmax_t)status->st_ino), *inside = present_path(c, fd);
    int64_t bytes_before = walk->bytes;

    if (!text_starts(inside, walk->prefix))
        return true;
    inside += strlen(walk->prefix);
    inside = text_mend(c, inside, strlen(inside));
    /* An inode's number is used again, so the path must be the one that the admin saw too. */
    if (text_equal(j_key_text(walk->to_delete, inode), inside)) {
        if (private_delete(c, fd, status)) {
            j_push(walk->deleted, inside);
            return true;
        }
        log_warning("What is left of %s stays: %s", inside, recover(c).message);
    }
    walk->is_in_private = true;
    bool ok = change_entry(c, walk, fd, status) && apply_below(c, walk, fd, depth + 1);
    walk->is_in_private = false;
    if (json_array_size(walk->private) < MAX_PRIVATE)
        j_push(walk->private,
               OBJECT(c, {"inode", J(inode)}, {"path", J(inside)}, {"size_bytes", J(walk->bytes - bytes_before)}));
    return ok;
}

static bool apply_to(struct ctx *c, struct acl_walk *walk, int folder, const char *name, int depth)
{
    int fd = file_own(c, openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return pass_over(walk);
    if (status.st_dev != walk->device || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return true;
    walk->bytes += status.st_blocks * 512;
    if (depth == MAX_DEPTH || !may_change(c, walk, fd, &status)) {
        walk->skipped++;
        return true;
    }
    if (S_ISDIR(status.st_mode) && !walk->is_in_private && next_owner(&walk->members, &status) == 0
        && !(status.st_mode & S_IRGRP))
        return apply_to_private(c, walk, fd, &status, depth);
    return change_entry(c, walk, fd, &status) && (!S_ISDIR(status.st_mode) || apply_below(c, walk, fd, depth + 1));
}

static bool apply_below(struct ctx *c, struct acl_walk *walk, int folder, int depth)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    bool ok = true;

    if (!entries)
        return pass_over(walk);
    for (const struct dirent *entry; ok && (entry = readdir(entries));) {
        struct ctx step = ctx_child(c);

        ok = ctx_return(c, &step,
                        (++walk->seen % PULSE_ENTRIES || volume_pulse(&step))
                            && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")
                                || apply_to(&step, walk, fd, entry->d_name, depth)));
    }
    closedir(entries);
    return ok;
}

static bool apply_from_top(struct ctx *c, struct acl_walk *walk, const char *path)
{
    int top = file_own(c, open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (top < 0 || fstat(top, &status) != 0 || !*present_path(c, top))
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot open %s", path);
    walk->device = status.st_dev;
    walk->prefix = text_format(c, "%s/", present_path(c, top));
    if (!apply_below(c, walk, top, 0))
        return false;
    errno = walk->error_number;
    return !errno || fail_errno(c, E_UNAVAILABLE, "The agent cannot set the members on every file in %s", path);
}

bool folder_apply_acls(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;
    struct acl_walk walk = {.is_closed = j_bool(call->arguments, "is_closed"),
                            .room = {space},
                            .to_delete = j_get(call->arguments, "delete"),
                            .private = j_array(c),
                            .deleted = j_array(c)};

    if (!space_check_is_managed(c, space) || !read_acl_members(c, call, &walk.members)
        || !space_check_is_directory(c, space) || !build_acl(c, &walk.members, 0770, "rwx", "r-x", &walk.inherited))
        return false;
    if (walk.is_closed && folders.quota.backend->set_read_only)
        return true; /* it catches up if it is opened again */

    bool is_applied = apply_from_top(c, &walk, space->path);
    j_set(call->result, "skipped", walk.skipped);
    j_set(call->result, "private", walk.private);
    j_set(call->result, "deleted", walk.deleted);
    return (!walk.room.loans || change_room(c, &walk.room, room_take_back)) && is_applied;
}
