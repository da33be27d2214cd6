/* The verb that reads part of a user's own file, such as a job's log. */
#include "agent/daemon/managed.h"
#include "agent/daemon/settings.h"
#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>

enum { MAX_READ_BYTES = 1 << 20, MAX_DEPTH = 64 };

/* Splits a path into the configured folder that holds it and the rest. */
static bool find_root(struct ctx *c, const char *path, const char **root, const char **rest)
{
    for (char **each = text_split(c, text_format(c, "%s %s", config.home_root, config.readable_roots), ' '); *each;
         each++) {
        if (**each && text_starts(path, *each) && path[strlen(*each)] == '/') {
            *root = *each;
            *rest = path + strlen(*each) + 1;
            return true;
        }
    }
    return refuse(c, "%.200s is outside the folders that it may read.", path);
}

/* Opens each part of the path without following it, which also never starts a FIFO or a device. */
static bool walk(struct ctx *c, const char *path, int *folder, const char **name, struct stat *status)
{
    const char *root, *rest;
    int depth = 0;

    if (!find_root(c, path, &root, &rest))
        return false;
    int fd = file_own(c, open(root, O_PATH | O_DIRECTORY | O_CLOEXEC));
    for (char **part = text_split(c, rest, '/'); *part; part++) {
        if (text_equal(*part, "..") || ++depth > MAX_DEPTH)
            return refuse(c, "the path %.200s is too deep or holds \"..\".", path);
        *folder = fd;
        *name = **part ? *part : ".";
        if (fd < 0 || (fd = file_own(c, openat(*folder, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC))) < 0
            || fstat(fd, status) != 0)
            return fail_errno(c, errno == ENOENT ? E_NOT_FOUND : E_FORBIDDEN, "Cannot open %.200s", path);
        if (S_ISLNK(status->st_mode))
            return refuse(c, "%.200s is a link, or lies behind one.", path);
    }
    return true;
}

static bool open_own_file(struct ctx *c, const char *path, int *fd, struct stat *status)
{
    const char *name = "";
    int folder = -1;

    if (!walk(c, path, &folder, &name, status))
        return false;
    if (S_ISREG(status->st_mode)) {
        /* Its owner may have swapped it since, so it is looked at again. */
        *fd = file_own(c, openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
        if (*fd < 0 || fstat(*fd, status) != 0)
            return fail_errno(c, E_FORBIDDEN, "Cannot open %.200s", path);
    }
    return (S_ISREG(status->st_mode) || refuse(c, "%.200s is not a regular file.", path))
        && (status->st_uid == geteuid() || refuse(c, "%.200s belongs to someone else.", path));
}

static bool read_as_user(struct ctx *c, struct call *call, void *state)
{
    int64_t offset = j_int(call->arguments, "offset"), limit = j_int(call->arguments, "limit");
    const char *path = j_text(call->arguments, "path");
    struct stat status = {0};
    int fd = -1;

    if (!path || strlen(path) >= PATH_MAX || limit < 1 || limit > MAX_READ_BYTES)
        return refuse(c, "it needs a path, and a limit of at most %d bytes.", MAX_READ_BYTES);
    if (!open_own_file(c, path, &fd, &status))
        return false;
    offset = offset < 0 ? MAX(status.st_size + offset, 0) : MIN(offset, status.st_size);

    char *data = NEW(c, char, limit);
    ssize_t size = pread(fd, data, (size_t)limit, offset);
    if (size < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot read %.200s", path);
    j_set(call->result, "offset", offset);
    j_set(call->result, "size", MAX(status.st_size, offset + size));
    return call_sink(call).write(c, call, (struct bytes){data, (size_t)size});
}

static bool read_file(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;

    return call_name(c, call, "user", &name) && managed_user(c, name, ASK_EACH_MINUTE, &user)
        && run_as(c, name, call, read_as_user, NULL);
}

static const struct verb verbs[] = {
    {"file.read", read_file, .is_frequent = true},
    {0},
};

const struct module files_module = {verbs};
