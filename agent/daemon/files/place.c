#include "agent/daemon/files/place.h"

#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/file_name.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

/* Of a volume's root only what is below counts: the root itself lists everyone. */
static bool is_in(struct ctx *c, const char *path, const char *root, bool counts_itself, bool resolves)
{
    char real[PATH_MAX];

    if (text_is_empty(root) || (resolves && !(root = realpath(root, real))) || text_equal(root, "/"))
        return false;
    return text_starts(path, CONCAT(c, root, "/")) || (counts_itself && text_equal(path, root));
}

/* Plain names are tried first, so that a hung volume holds up only those whose files are not found by them. */
bool is_in_roots(struct ctx *c, const char *path)
{
    for (int resolves = 0; resolves < 2; resolves++) {
        for (const struct volume *volume = &homes; volume; volume = volume->next)
            if (is_in(c, path, volume->quota.root, false, resolves))
                return true;
        for (char **root = text_split(c, config.readable_roots, ' '); *root; root++)
            if (is_in(c, path, *root, true, resolves))
                return true;
        const struct passwd *user = getpwuid(geteuid());
        if (user && is_in(c, path, user->pw_dir, true, resolves))
            return true;
    }
    return false;
}

bool call_path(struct ctx *c, const struct call *call, const char *key, const char **path)
{
    *path = file_name_decode(c, or_empty(j_text(call->arguments, key)));

    const char *closed = CONCAT(c, *path, "/");
    if (**path != '/' || ((*path)[1] && strstr(closed, "//")) || strstr(closed, "/./") || strstr(closed, "/../"))
        return refuse(c, "the %s must be a plain, absolute path.", key);
    return true;
}

bool fail_on(struct ctx *c, const char *action, const char *path)
{
    int cause = errno;
    const char *name = file_name_for_page(c, file_name_encode(c, path));
    enum error_code code = E_UNAVAILABLE;

    if (cause == EDQUOT)
        return fail(c, E_TOO_LARGE, "Cannot %s %s: the quota is full. Delete something, or ask for more under Storage.",
                    action, name);
    if (cause == EEXIST)
        return fail(c, E_CONFLICT, "%s exists already.", name);
    if (cause == ENOENT)
        code = E_NOT_FOUND;
    else if (cause == EACCES || cause == EPERM || cause == EROFS)
        code = E_FORBIDDEN;
    else if (cause == ENOTEMPTY || cause == EISDIR || cause == ENOTDIR || cause == EBUSY || cause == ETXTBSY)
        code = E_CONFLICT;
    else if (cause == ENOSPC || cause == EFBIG)
        code = E_TOO_LARGE;
    else if (cause == ENAMETOOLONG || cause == ELOOP || cause == EINVAL || cause == EILSEQ)
        code = E_INVALID;
    return fail(c, code, "Cannot %s %s: %s.", action, name, strerror(cause));
}

char *path_of_fd(struct ctx *c, int fd)
{
    return text_format(c, "/proc/self/fd/%d", fd);
}

static bool fail_outside(struct ctx *c, const char *path)
{
    return fail(c, E_FORBIDDEN, "%s is outside the homes and the shared folders, so the portal does not open it.",
                file_name_for_page(c, file_name_encode(c, path)));
}

bool find_path(struct ctx *c, const char *path, struct found *found)
{
    char *real = NEW(c, char, PATH_MAX + 1);

    *found = (struct found){path, real, file_own(c, open(path, O_PATH | O_CLOEXEC))};
    if (found->fd < 0 || readlink(path_of_fd(c, found->fd), real, PATH_MAX) < 0
        || fstat(found->fd, &found->status) != 0) {
        int cause = errno;
        if (!is_in_roots(c, path))
            return fail_outside(c, path);
        errno = cause;
        return fail_on(c, "open", path);
    }
    return is_in_roots(c, real) || fail_outside(c, path);
}

bool find_place(struct ctx *c, const char *path, struct place *place)
{
    const mode_t for_group = S_ISGID | S_IWGRP;
    struct found parent;

    if (!find_path(c, file_parent(c, path), &parent)) {
        if (c->error.code == E_FORBIDDEN && !is_in_roots(c, file_parent(c, path)) && is_in_roots(c, path))
            reword(c, "The portal does not make, move or delete %s: it is a home, or a folder of the site's.",
                   file_name_for_page(c, file_name_encode(c, path)));
        return false;
    }
    *place = (struct place){path, strrchr(path, '/') + 1, parent.fd, parent.status};
    umask((parent.status.st_mode & for_group) == for_group ? 002 : 022);
    errno = ENOTDIR;
    return S_ISDIR(parent.status.st_mode) || fail_on(c, "open", parent.path);
}

bool open_found(struct ctx *c, const struct found *found, mode_t type, int *fd)
{
    mode_t mode = found->status.st_mode;

    if ((mode & S_IFMT) != type)
        return fail(c, E_CONFLICT, "%s is %s.", file_name_for_page(c, file_name_encode(c, found->path)),
                    S_ISDIR(mode)   ? "a folder, not a file"
                    : S_ISREG(mode) ? "a file, not a folder"
                                    : "a FIFO, a socket or a device, which the portal does not open");
    *fd = file_own(c, open(path_of_fd(c, found->fd), O_RDONLY | O_NOCTTY | O_CLOEXEC));
    return *fd >= 0 || fail_on(c, "read", found->path);
}

bool may_write(struct ctx *c, int fd)
{
    return faccessat(AT_FDCWD, path_of_fd(c, fd), W_OK, AT_EACCESS) == 0;
}

static bool is_free(const struct place *place)
{
    if (fstatat(place->folder, place->name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT;
}

bool check_is_free(struct ctx *c, const struct place *place)
{
    return is_free(place) || fail_on(c, "make", place->path);
}

/* NFS and Lustre lack the flag. There a hard link is as safe, and for what cannot have one, a look must do. */
bool rename_to(int from_folder, const char *from, const struct place *to, bool replaces)
{
    if (renameat2(from_folder, from, to->folder, to->name, replaces ? 0 : RENAME_NOREPLACE) == 0)
        return true;
    if (replaces || errno != EINVAL)
        return false;
    if (linkat(from_folder, from, to->folder, to->name, 0) == 0)
        return unlinkat(from_folder, from, 0) == 0;
    return is_free(to) && renameat(from_folder, from, to->folder, to->name) == 0;
}

char *version_of(struct ctx *c, const struct stat *status)
{
    return text_format(c, "%jx-%jx-%jx.%lx", (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                       (uintmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}
