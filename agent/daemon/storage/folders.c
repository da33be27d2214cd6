/* Shared folders. Members are named in ACLs, not put in a Unix group: a process keeps its groups until it ends, but an
 * ACL is consulted at each access. */
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/verbs.h"
#include "base/file.h"
#include "base/names.h"

#include <acl/libacl.h>
#include <dirent.h>
#include <errno.h>
#include <grp.h>

#define CLOSED "closed-folders"

enum { MAX_MEMBERS = 250, MAX_DEPTH = 200, PULSE_ENTRIES = 200 };

struct roll {
    gid_t group;
    uid_t owner;
    json_t *writers, *readers, *former; /* of uids */
};

/* Someone whom the agent does not manage is left out rather than refused, so that a removal always goes through. */
static bool read_uids(struct ctx *c, const json_t *names, json_t **uids)
{
    const json_t *name;
    size_t i;

    *uids = j_array(c);
    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);
        int64_t uid = 0;

        if (!ctx_return(c, &step,
                        !name_is_valid(json_string_value(name))
                            || record_read(&step, "users", json_string_value(name), &uid)))
            return false;
        if (uid)
            j_push(*uids, uid);
    }
    return true;
}

static bool read_roll(struct ctx *c, const struct call *call, struct roll *roll)
{
    const char *group, *owner;
    int64_t owner_uid;

    if (!call_name(c, call, "group", &group) || !managed_group(c, group, &roll->group)
        || !call_name(c, call, "owner", &owner) || !managed_ever(c, owner)
        || !record_read(c, "users", owner, &owner_uid)
        || !read_uids(c, j_get(call->arguments, "writers"), &roll->writers)
        || !read_uids(c, j_get(call->arguments, "readers"), &roll->readers)
        || !read_uids(c, j_get(call->arguments, "former"), &roll->former))
        return false;
    roll->owner = (uid_t)owner_uid;
    return json_array_size(roll->writers) + json_array_size(roll->readers) <= MAX_MEMBERS
        || refuse(c, "a folder can have at most %d members.", MAX_MEMBERS);
}

static bool includes(const json_t *uids, uid_t uid)
{
    for (size_t i = 0; i < json_array_size(uids); i++)
        if (json_integer_value(json_array_get(uids, i)) == uid)
            return true;
    return false;
}

static void free_acl(void *acl)
{
    acl_free(acl);
}

static void add_entries(struct buffer *text, const json_t *uids, const char *rights)
{
    for (size_t i = 0; rights && i < json_array_size(uids); i++)
        buffer_format(text, ",u:%lld:%s", json_integer_value(json_array_get(uids, i)), rights);
}

static const char *rights_in(mode_t bits)
{
    return (const char *[]){"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"}[bits & 7];
}

/* The mode gives the owner's rights and the mask, so a file that its owner made private stays so. NULL rights leave
 * those members out. */
static bool build_acl(struct ctx *c, const struct roll *roll, mode_t mode, const char *writers_rights,
                      const char *readers_rights, acl_t *acl)
{
    struct buffer text = buffer_new(c);

    buffer_format(&text, "u::%s,g::---,m::%s,o::---", rights_in(mode >> 6), rights_in(mode >> 3));
    add_entries(&text, roll->writers, writers_rights);
    add_entries(&text, roll->readers, readers_rights);
    if (!(*acl = acl_from_text(text.data)))
        return fail_errno(c, E_INTERNAL, "acl_from_text");
    arena_defer(&c->arena, free_acl, *acl);
    return acl_valid(*acl) == 0 || refuse(c, "a member is named twice.");
}

static bool has_acl(const char *path, acl_type_t type, acl_t wanted)
{
    acl_t present = acl_get_file(path, type);
    bool is_same = present && acl_cmp(present, wanted) == 0;

    acl_free(present);
    return is_same;
}

static bool set_read_only(struct ctx *c, struct space *space, bool is_read_only)
{
    const struct quota_backend *backend = folders.quota.backend;

    return !backend->set_read_only || backend->set_read_only(c, &folders.quota, &space->dir, is_read_only);
}

static bool set_top(struct ctx *c, struct space *space, const struct roll *roll, bool is_closed)
{
    /* Where nothing can stop a member from writing to their own files, closing keeps everyone out. */
    const char *readers_rights = !is_closed || folders.quota.backend->set_read_only ? "r-x" : NULL;
    acl_t access, inherited;

    if (!build_acl(c, roll, 0770, is_closed ? readers_rights : "rwx", readers_rights, &access)
        || !build_acl(c, roll, 0770, "rwx", "r-x", &inherited))
        return false;
    if (is_closed && has_acl(space->path, ACL_TYPE_ACCESS, access))
        return set_read_only(c, space, true);
    if (!set_read_only(c, space, false))
        return false;
    if (lchown(space->path, 0, roll->group) != 0 || acl_set_file(space->path, ACL_TYPE_ACCESS, access) != 0
        || acl_set_file(space->path, ACL_TYPE_DEFAULT, inherited) != 0 || chmod(space->path, 02770) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot set the members of %s", space->path);
    return !is_closed || set_read_only(c, space, true);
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
    struct roll roll;

    if (!read_roll(c, call, &roll) || !space_look(c, space, &status)
        || !(space->dir.project
             || (folder_check(c, call, space) && space_take_project(c, space) && space_record(c, space))))
        return false;
    j_set(call->result, "path", space->path);
    return (status.st_mode ? space_check_is_directory(c, space) : quota_make(c, &folders.quota, &space->dir))
        && set_top(c, space, &roll, is_closed) && record_write(c, CLOSED, space->dir.name, is_closed);
}

struct spreading {
    struct roll roll;
    dev_t device;
    acl_t inherited;
    int64_t seen;
};

static bool spread_below(struct ctx *c, struct spreading *spreading, int folder, int depth);

/* Members decide what is in the tree, so only users' own files are changed. A file with a second name may really be
 * somewhere else, unless it has the folder's group. */
static bool may_change(const struct spreading *spreading, const struct stat *status)
{
    return status->st_uid >= config.first_id && status->st_uid <= config.last_id
        && (S_ISDIR(status->st_mode)
            || (S_ISREG(status->st_mode) && (status->st_nlink == 1 || status->st_gid == spreading->roll.group)));
}

/* Owning a file gives every right to it, so what belongs to someone who may not write passes to the folder's owner. */
static bool change_entry(struct ctx *c, const struct spreading *spreading, int fd, const struct stat *status)
{
    const char *path = text_format(c, "/proc/self/fd/%d", fd);
    const struct roll *roll = &spreading->roll;
    bool passes_on = includes(roll->readers, status->st_uid) || includes(roll->former, status->st_uid);
    acl_t access;

    if (!build_acl(c, roll, status->st_mode, "rwx", "r-x", &access))
        return false;
    return ((!passes_on || fchownat(fd, "", roll->owner, (gid_t)-1, AT_EMPTY_PATH) == 0)
            && (has_acl(path, ACL_TYPE_ACCESS, access) || acl_set_file(path, ACL_TYPE_ACCESS, access) == 0)
            && (!S_ISDIR(status->st_mode) || acl_set_file(path, ACL_TYPE_DEFAULT, spreading->inherited) == 0))
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot set the members on a file in the folder");
}

static bool spread_to(struct ctx *c, struct spreading *spreading, int folder, const char *name, int depth)
{
    int fd = file_own(c, openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == ENOENT || errno == EACCES
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot open a file in the folder");
    if (status.st_dev != spreading->device)
        return true;
    return (++spreading->seen % PULSE_ENTRIES || volume_pulse(c))
        && (!may_change(spreading, &status) || change_entry(c, spreading, fd, &status))
        && (!S_ISDIR(status.st_mode) || depth == MAX_DEPTH || spread_below(c, spreading, fd, depth + 1));
}

static bool spread_below(struct ctx *c, struct spreading *spreading, int folder, int depth)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    bool ok = true;

    if (!entries)
        return errno == ENOENT || fail_errno(c, E_UNAVAILABLE, "The agent cannot list a part of the folder");
    for (const struct dirent *entry; ok && (entry = readdir(entries));) {
        struct ctx step = ctx_child(c);

        ok = ctx_return(c, &step,
                        text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")
                            || spread_to(&step, spreading, fd, entry->d_name, depth));
    }
    closedir(entries);
    return ok;
}

bool folder_spread(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;
    struct spreading spreading = {0};
    struct stat status;

    if (!space_check_is_managed(c, space) || !read_roll(c, call, &spreading.roll) || !space_check_is_directory(c, space)
        || !build_acl(c, &spreading.roll, 0770, "rwx", "r-x", &spreading.inherited))
        return false;

    int top = file_own(c, open(space->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (top < 0 || fstat(top, &status) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot open %s", space->path);
    spreading.device = status.st_dev;
    return spread_below(c, &spreading, top, 0);
}

static bool shut(struct ctx *c, struct space *space)
{
    return space_check_is_directory(c, space) && set_read_only(c, space, false)
        && (chmod(space->path, 0700) == 0 || fail_errno(c, E_UNAVAILABLE, "The agent cannot close %s", space->path));
}

bool folder_delete(struct ctx *c, struct call *call, void *state)
{
    struct space *space = state;
    struct stat status;
    int64_t is_closed;

    if (!space_look(c, space, &status) || !record_read(c, CLOSED, space->dir.name, &is_closed))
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
    return space_record(c, space) && record_write(c, CLOSED, space->dir.name, 0);
}
