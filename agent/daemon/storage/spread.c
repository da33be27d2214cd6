/* Puts a folder's members on what is inside it. Members decide what is in the tree, and can change it meanwhile. */
#include "agent/daemon/managed.h"
#include "agent/daemon/storage/private.h"
#include "agent/daemon/storage/roll.h"
#include "agent/daemon/storage/room.h"
#include "agent/daemon/storage/verbs.h"
#include "base/file.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>

enum { MAX_DEPTH = 200, PULSE_ENTRIES = 200, MAX_ASKS_FOR_ROOM = 3, MAX_PRIVATE = 100 };

struct spreading {
    struct roll roll;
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

static bool spread_below(struct ctx *c, struct spreading *spreading, int folder, int depth);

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
static bool may_change(struct ctx *c, const struct spreading *spreading, int fd, const struct stat *status)
{
    return (S_ISDIR(status->st_mode) || (status->st_nlink == 1 && is_uid_of_a_user(c, status->st_uid)))
        && text_starts(present_path(c, fd), spreading->prefix);
}

/* Owning gives every right, so what someone who may not write has shared passes to the folder's owner. What they kept
 * private does not: a file stays theirs, and a directory goes to root. */
static uid_t next_owner(const struct roll *roll, const struct stat *status)
{
    mode_t shared = S_ISDIR(status->st_mode) ? S_IRGRP | S_IXGRP : S_IRGRP;

    if (!uids_include(roll->readers, status->st_uid) && !uids_include(roll->former, status->st_uid))
        return status->st_uid;
    if ((status->st_mode & shared) == shared)
        return roll->owner;
    return S_ISDIR(status->st_mode) ? 0 : status->st_uid;
}

/* Sets errno. */
static bool write_entry(struct ctx *c, const struct spreading *spreading, int fd, const struct stat *status,
                        acl_t access)
{
    const char *path = path_through(c, fd);
    uid_t owner = next_owner(&spreading->roll, status);

    return (owner == status->st_uid || fchownat(fd, "", owner, (gid_t)-1, AT_EMPTY_PATH) == 0)
        && put_acl(path, ACL_TYPE_ACCESS, access)
        && (!S_ISDIR(status->st_mode) || put_acl(path, ACL_TYPE_DEFAULT, spreading->inherited));
}

/* Notes errno, and lets the walk go on. What a later try would not mend is only counted. */
static bool pass_over(struct spreading *spreading)
{
    if (errno == EPERM || errno == EACCES || errno == ENOTSUP)
        spreading->skipped++;
    else if (errno != ENOENT)
        spreading->error_number = errno;
    return true;
}

static bool change_room(struct ctx *c, struct room *room, bool (*change)(struct ctx *, struct room *))
{
    struct ctx locked = ctx_child(c);

    return ctx_return(c, &locked, volume_lock(&locked, &folders, "change") && change(&locked, room));
}

/* A copy keeps its mode, whose group bits become the ACL's mask and so bind every member. What members may read,
 * writers may use as its owner does. What is private stays so. */
static mode_t shared_mode(mode_t mode)
{
    return mode & S_IRGRP ? mode | (mode & S_IRWXU) >> 3 : mode;
}

static bool change_entry(struct ctx *c, struct spreading *spreading, int fd, const struct stat *status)
{
    bool is_open = !spreading->is_closed;
    acl_t access;

    if (!build_acl(c, &spreading->roll, shared_mode(status->st_mode), is_open ? "rwx" : NULL, is_open ? "r-x" : NULL,
                   &access))
        return false;
    while (!write_entry(c, spreading, fd, status, access)) {
        if ((errno != EDQUOT && errno != ENOSPC) || spreading->asks_for_room == MAX_ASKS_FOR_ROOM)
            return pass_over(spreading);
        spreading->asks_for_room++;
        if (!change_room(c, &spreading->room, room_lend))
            return false;
    }
    return true;
}

static bool spread_to_private(struct ctx *c, struct spreading *spreading, int fd, const struct stat *status, int depth)
{
    const char *inode = text_format(c, "%ju", (uintmax_t)status->st_ino), *inside = present_path(c, fd);
    int64_t bytes_before = spreading->bytes;

    if (!text_starts(inside, spreading->prefix))
        return true;
    inside += strlen(spreading->prefix);
    inside = text_mend(c, inside, strlen(inside));
    /* An inode's number is used again, so the path must be the one that the admin saw too. */
    if (text_equal(json_string_value(json_object_get(spreading->to_delete, inode)), inside)) {
        if (private_delete(c, fd, status)) {
            j_push(spreading->deleted, inside);
            return true;
        }
        log_warning("What is left of %s stays: %s", inside, recover(c).message);
    }
    spreading->is_in_private = true;
    bool ok = change_entry(c, spreading, fd, status) && spread_below(c, spreading, fd, depth + 1);
    spreading->is_in_private = false;
    if (json_array_size(spreading->private) < MAX_PRIVATE)
        j_push(spreading->private,
               OBJECT(c, {"inode", J(inode)}, {"path", J(inside)}, {"size_bytes", J(spreading->bytes - bytes_before)}));
    return ok;
}

static bool spread_to(struct ctx *c, struct spreading *spreading, int folder, const char *name, int depth)
{
    int fd = file_own(c, openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return pass_over(spreading);
    if (status.st_dev != spreading->device || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return true;
    spreading->bytes += status.st_blocks * 512;
    if (depth == MAX_DEPTH || !may_change(c, spreading, fd, &status)) {
        spreading->skipped++;
        return true;
    }
    if (S_ISDIR(status.st_mode) && !spreading->is_in_private && next_owner(&spreading->roll, &status) == 0
        && !(status.st_mode & S_IRGRP))
        return spread_to_private(c, spreading, fd, &status, depth);
    return change_entry(c, spreading, fd, &status)
        && (!S_ISDIR(status.st_mode) || spread_below(c, spreading, fd, depth + 1));
}

static bool spread_below(struct ctx *c, struct spreading *spreading, int folder, int depth)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    bool ok = true;

    if (!entries)
        return pass_over(spreading);
    for (const struct dirent *entry; ok && (entry = readdir(entries));) {
        struct ctx step = ctx_child(c);

        ok = ctx_return(c, &step,
                        (++spreading->seen % PULSE_ENTRIES || volume_pulse(&step))
                            && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")
                                || spread_to(&step, spreading, fd, entry->d_name, depth)));
    }
    closedir(entries);
    return ok;
}

static bool spread_from_top(struct ctx *c, struct spreading *spreading, const char *path)
{
    int top = file_own(c, open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (top < 0 || fstat(top, &status) != 0 || !*present_path(c, top))
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot open %s", path);
    spreading->device = status.st_dev;
    spreading->prefix = text_format(c, "%s/", present_path(c, top));
    if (!spread_below(c, spreading, top, 0))
        return false;
    errno = spreading->error_number;
    return !errno || fail_errno(c, E_UNAVAILABLE, "The agent cannot set the members on every file in %s", path);
}

bool folder_spread(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;
    struct spreading spreading = {.is_closed = j_bool(call->arguments, "is_closed"),
                                  .room = {space},
                                  .to_delete = j_get(call->arguments, "delete"),
                                  .private = j_array(c),
                                  .deleted = j_array(c)};

    if (!space_check_is_managed(c, space) || !read_roll(c, call, &spreading.roll) || !space_check_is_directory(c, space)
        || !build_acl(c, &spreading.roll, 0770, "rwx", "r-x", &spreading.inherited))
        return false;
    if (spreading.is_closed && folders.quota.backend->set_read_only)
        return true; /* it catches up if it is opened again */

    bool is_spread = spread_from_top(c, &spreading, space->path);
    j_set(call->result, "skipped", spreading.skipped);
    j_set(call->result, "private", spreading.private);
    j_set(call->result, "deleted", spreading.deleted);
    return (!spreading.room.loans || change_room(c, &spreading.room, room_take_back)) && is_spread;
}
