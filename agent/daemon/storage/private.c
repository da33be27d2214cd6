#include "agent/daemon/storage/private.h"

#include "agent/daemon/storage/volume.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_DEPTH = 200 };

static bool empty(struct ctx *c, int folder, dev_t device, int depth);

static bool delete_entry(struct ctx *c, int folder, const char *name, dev_t device, int depth)
{
    struct stat status;

    if (text_equal(name, ".") || text_equal(name, "..") || unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    int fd = file_own(c, openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot delete a file in a private directory");
    if (status.st_dev != device || depth == MAX_DEPTH)
        return fail(c, E_CONFLICT, "A private directory holds a mount, or is too deep. Delete it as root.");
    return empty(c, fd, device, depth + 1)
        && (unlinkat(folder, name, AT_REMOVEDIR) == 0
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot delete a private directory"));
}

static bool empty(struct ctx *c, int folder, dev_t device, int depth)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    bool ok = entries || fail_errno(c, E_UNAVAILABLE, "The agent cannot list a private directory");

    for (const struct dirent *entry; ok && (entry = readdir(entries));) {
        struct ctx step = ctx_child(c);
        ok = ctx_return(c, &step, volume_pulse(&step) && delete_entry(&step, fd, entry->d_name, device, depth));
    }
    if (entries)
        closedir(entries);
    return ok;
}

/* Members can rename it meanwhile. At worst that has an empty directory of theirs removed in its place. */
bool private_delete(struct ctx *c, int fd, const struct stat *status)
{
    char path[PATH_MAX] = "";
    int parent = file_own(c, openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC));

    return empty(c, fd, status->st_dev, 0)
        && ((readlink(text_format(c, "/proc/self/fd/%d", fd), path, sizeof path - 1) > 0
             && unlinkat(parent, strrchr(path, '/') + 1, AT_REMOVEDIR) == 0)
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot delete a private directory"));
}
