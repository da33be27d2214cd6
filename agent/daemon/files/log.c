/* The verb that reads part of a file, such as a job's log, with a user's own rights. */
#include "agent/daemon/files/log.h"

#include "agent/daemon/files/place.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/vfs.h>

enum { MAX_READ_BYTES = 1 << 20, READ_SECONDS = 5 };

/* Outside the configured folders only the user's own files are read: they may have no login on this host. There a file
 * that is missing may well exist on the nodes. O_PATH never starts a FIFO or a device. */
bool open_log(struct ctx *c, const char *path, int *fd, struct stat *status)
{
    int found = file_own(c, open(path, O_PATH | O_CLOEXEC)), cause = errno;
    const char *through = text_format(c, "/proc/self/fd/%d", found);
    char real[PATH_MAX] = "";
    struct statfs system;

    if (found < 0 && is_in_roots(c, path) && !strstr(path, "/../"))
        return fail(c, cause == ENOENT ? E_NOT_FOUND : E_FORBIDDEN, "Cannot open %.200s: %s", path, strerror(cause));
    if (found < 0 || fstat(found, status) != 0 || fstatfs(found, &system) != 0
        || readlink(through, real, sizeof real - 1) < 0 || system.f_type == PROC_SUPER_MAGIC
        || system.f_type == SYSFS_MAGIC || (status->st_uid != geteuid() && !is_in_roots(c, real)))
        return refuse(c, "%.200s is outside the folders that it may read, and is no file of the user's on this host.",
                      path);
    if (!S_ISREG(status->st_mode))
        return refuse(c, "%.200s is not a regular file.", path);
    *fd = file_own(c, open(through, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    return *fd >= 0 || fail_errno(c, E_FORBIDDEN, "Cannot open %.200s", path);
}

/* The one file of the user's that matches `glob` and was written `since`; among several, the one that names `host`. */
static const char *find_by_glob(struct ctx *c, const json_t *arguments)
{
    const char *host = j_text(arguments, "host"), *only = NULL, *named = NULL;
    size_t count = 0, named_count = 0;
    struct stat status;
    glob_t found;

    if (text_is_empty(j_text(arguments, "glob")) || glob(j_text(arguments, "glob"), 0, NULL, &found) != 0)
        return NULL;
    for (char **path = found.gl_pathv; *path; path++) {
        if (stat(*path, &status) != 0 || status.st_uid != geteuid() || status.st_mtime < j_int(arguments, "since"))
            continue;
        count++;
        only = text_copy(c, *path);
        if (!text_is_empty(host) && strstr(only, host) && ++named_count)
            named = only;
    }
    globfree(&found);
    return count == 1 ? only : named_count == 1 ? named : NULL;
}

static bool read_as_user(struct ctx *c, struct call *call, void *state)
{
    int64_t offset = j_int(call->arguments, "offset"), limit = j_int(call->arguments, "limit");
    const char *path = j_text(call->arguments, "path");
    struct stat status = {0};
    int fd = -1;

    if (!path || strlen(path) >= PATH_MAX || limit < 1 || limit > MAX_READ_BYTES)
        return refuse(c, "it needs a path, and a limit of at most %d bytes.", MAX_READ_BYTES);
    const char *match = access(path, F_OK) == 0 ? NULL : find_by_glob(c, call->arguments);
    if (match)
        j_set(call->result, "path", path = match);
    if (!open_log(c, path, &fd, &status))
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

bool verb_file_read(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;

    return call_name(c, call, "user", &name) && managed_user(c, name, ASK_EACH_MINUTE, &user)
        && run_as_within(c, name, READ_SECONDS, call, read_as_user, NULL);
}
