/* The verbs that write a file. It is written as a part beside its place, and gets its name when it is whole. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/place.h"
#include "agent/daemon/verbs.h"
#include "agent/file_name.h"
#include "agent/frame.h"

#include <errno.h>
#include <sys/xattr.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum { PART_ID_DIGITS = 15, WRITEBACK_BYTES = 8 << 20, MAX_ACL_BYTES = 64 * 1024 };

struct upload {
    struct place place;
    const char *part;
    int64_t length, offset;
    bool replaces;
    int fd;
};

static bool read_call(struct ctx *c, const struct call *call, struct upload *upload)
{
    const char *id = j_text(call->arguments, "part");

    *upload = (struct upload){.part = CONCAT(c, PART_PREFIX, or_empty(id)),
                              .length = j_int(call->arguments, "length"),
                              .replaces = j_bool(call->arguments, "replaces")};
    return (text_only(id, DIGITS "abcdef", PART_ID_DIGITS) || refuse(c, "that is no name for a part."))
        && call_path(c, call, "path", &upload->place.path);
}

static bool make_parents(struct ctx *c, const char *path, struct place *place)
{
    struct place parent;

    if (find_place(c, path, place))
        return true;
    if (!recover_from(c, E_NOT_FOUND) || !make_parents(c, file_parent(c, path), &parent))
        return false;
    return (mkdirat(parent.folder, parent.name, 0777) == 0 || errno == EEXIST || fail_on(c, "make", parent.path))
        && find_place(c, path, place);
}

/* The new file is open to just those whom the old one was. If it cannot have the old one's group, no group may read it.
 */
static bool copy_rights(struct ctx *c, const struct found *old, int fd)
{
    char *acl = NEW(c, char, MAX_ACL_BYTES);
    ssize_t size = getxattr(path_of_fd(c, old->fd), ACL_ATTRIBUTE, acl, MAX_ACL_BYTES);
    mode_t mode = old->status.st_mode & ACCESSPERMS;

    if (fchown(fd, (uid_t)-1, old->status.st_gid) != 0 && size <= 0)
        mode &= ~(mode_t)S_IRWXG;
    if (size <= 0)
        fremovexattr(fd, ACL_ATTRIBUTE);
    return (size > 0 ? fsetxattr(fd, ACL_ATTRIBUTE, acl, (size_t)size, 0) : fchmod(fd, mode)) == 0
        || fail_on(c, "keep the permissions of", old->path);
}

/* What a link leads to is replaced, as by a shell's redirection. `old->fd` is -1 if there is nothing to replace. */
static bool find_old(struct ctx *c, struct upload *upload, struct found *old)
{
    if (!upload->replaces || !find_path(c, upload->place.path, old)) {
        old->fd = -1;
        return (!upload->replaces || recover_from(c, E_NOT_FOUND)) && check_is_free(c, &upload->place);
    }
    if (!S_ISREG(old->status.st_mode))
        return open_found(c, old, S_IFREG, &(int){0});
    return (may_write(c, old->fd) || fail_on(c, "change", old->path)) && find_place(c, old->real_path, &upload->place);
}

static bool discard_after(struct upload *upload)
{
    unlinkat(upload->place.folder, upload->part, 0);
    return false;
}

static bool make_part(struct ctx *c, struct upload *upload)
{
    struct found old;

    if (!find_old(c, upload, &old))
        return false;
    upload->fd = file_own(c, openat(upload->place.folder, upload->part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                    old.fd < 0 ? 0666 : 0600));
    if (upload->fd < 0)
        return fail_on(c, "write", upload->place.path);
    return old.fd < 0 || copy_rights(c, &old, upload->fd) || discard_after(upload);
}

static bool write_all(struct ctx *c, struct upload *upload, struct bytes data)
{
    int64_t before = upload->offset;

    if ((int64_t)data.size > upload->length - upload->offset)
        return refuse(c, "that is more than the file's length.");
    for (ssize_t written; data.size; data = (struct bytes){data.data + written, data.size - (size_t)written}) {
        if ((written = pwrite(upload->fd, data.data, data.size, upload->offset)) < 0)
            return fail_on(c, "write", upload->place.path);
        upload->offset += written;
    }
    if (before / WRITEBACK_BYTES != upload->offset / WRITEBACK_BYTES) /* so that the last fsync is short */
        sync_file_range(upload->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

/* Takes DATA frames up to an empty one. */
static bool take_data(struct ctx *c, struct call *call, struct upload *upload)
{
    struct bytes data = {"", 1};
    bool ok = detached_settle_in(c, call);

    while (ok && data.size) {
        struct ctx step = ctx_child(c);
        char type;
        ok = ctx_return(c, &step,
                        frame_read(&step, call->client, (char[]){FRAME_DATA, '\0'}, &type, &data)
                            && write_all(&step, upload, data) && detached_pulse(&step, call));
    }
    return ok && (fsync(upload->fd) == 0 || fail_on(c, "write", upload->place.path));
}

static bool check_version(struct ctx *c, const struct call *call, const struct place *place)
{
    const char *version = j_text(call->arguments, "version");
    struct stat status;

    if (text_is_empty(version)
        || (fstatat(place->folder, place->name, &status, 0) == 0 && text_equal(version, version_of(c, &status))))
        return true;
    return fail(c, E_CONFLICT, "The file has changed since you read it, so it was not saved.");
}

static bool give_name(struct ctx *c, struct upload *upload)
{
    return rename_to(upload->place.folder, upload->part, &upload->place, upload->replaces)
        || fail_on(c, "write", upload->place.path);
}

static bool write_whole(struct ctx *c, struct call *call)
{
    struct upload upload;

    if (!read_call(c, call, &upload) || !find_place(c, upload.place.path, &upload.place) || !make_part(c, &upload))
        return false;
    return (take_data(c, call, &upload) && (upload.offset == upload.length || refuse(c, "the file was cut short."))
            && check_version(c, call, &upload.place) && give_name(c, &upload))
        || discard_after(&upload);
}

bool verb_files_write(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, write_whole);
}

static bool begin(struct ctx *c, struct call *call)
{
    struct upload upload;
    struct stat status;

    if (!read_call(c, call, &upload) || !make_parents(c, upload.place.path, &upload.place) || !make_part(c, &upload))
        return false;
    if (fstat(upload.fd, &status) != 0
        || (j_bool(call->arguments, "is_executable")
            && fchmod(upload.fd, (status.st_mode & ACCESSPERMS) | S_IXUSR) != 0))
        return fail_on(c, "write", upload.place.path) || discard_after(&upload);
    j_set(call->result, "path", file_name_encode(c, upload.place.path));
    j_set(call->result, "inode", (int64_t)status.st_ino);
    return true;
}

bool verb_files_begin(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, begin);
}

/* Others may be able to write to the folder, so the part must still be the file that was made. */
static bool is_the_file(const struct call *call, const struct stat *status)
{
    return S_ISREG(status->st_mode) && (int64_t)status->st_ino == j_int(call->arguments, "inode")
        && status->st_uid == geteuid();
}

/* `upload->fd` is -1 if the part has its name already. */
static bool open_part(struct ctx *c, const struct call *call, struct upload *upload)
{
    int found = file_own(c, openat(upload->place.folder, upload->part, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;

    if (found < 0 && errno != ENOENT)
        return fail_on(c, "write", upload->place.path);
    if ((found < 0 ? fstatat(upload->place.folder, upload->place.name, &status, 0) : fstat(found, &status)) != 0
        || !is_the_file(call, &status) || (found < 0 && status.st_size != upload->length))
        return fail(c, E_NOT_FOUND, "What had been uploaded is gone. Begin again.");
    upload->offset = status.st_size;
    upload->fd = found < 0 ? -1 : file_own(c, open(path_of_fd(c, found), O_WRONLY | O_CLOEXEC));
    return found < 0 || upload->fd >= 0 || fail_on(c, "write", upload->place.path);
}

/* Without an `offset` it takes no data, and only finishes an upload that is whole. */
static bool append(struct ctx *c, struct call *call)
{
    const json_t *offset = j_get(call->arguments, "offset");
    struct upload upload;

    if (!read_call(c, call, &upload) || !find_place(c, upload.place.path, &upload.place)
        || !open_part(c, call, &upload))
        return false;
    if (offset || upload.offset == upload.length) {
        if (!detached_lock(1 + strtoll(j_text(call->arguments, "part"), NULL, 16)))
            return fail(c, E_UNAVAILABLE, "Another request is still writing to this upload. Try again.");
        if (!open_part(c, call, &upload))
            return false;
    }
    if (offset && json_integer_value(offset) != upload.offset)
        return fail(c, E_CONFLICT, "The upload has %" PRId64 " bytes, so it must go on from there.", upload.offset);
    if (offset && upload.fd >= 0 && !take_data(c, call, &upload))
        return c->error.code == E_TOO_LARGE && discard_after(&upload);
    j_set(call->result, "offset", upload.offset);
    if (upload.offset != upload.length || upload.fd < 0)
        return true;
    return ((fsync(upload.fd) == 0 || fail_on(c, "write", upload.place.path)) && give_name(c, &upload))
        || (c->error.code == E_TOO_LARGE && discard_after(&upload));
}

bool verb_files_append(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, append);
}

static bool discard(struct ctx *c, struct call *call)
{
    struct upload upload;

    if (!read_call(c, call, &upload) || !find_place(c, upload.place.path, &upload.place))
        return recover_from(c, E_NOT_FOUND);
    return unlinkat(upload.place.folder, upload.part, 0) == 0 || errno == ENOENT
        || fail_on(c, "delete the part of", upload.place.path);
}

bool verb_files_discard(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, discard);
}
