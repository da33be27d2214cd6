#include "base/file.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>

static void close_owned(void *fd)
{
    close(*(int *)fd);
}

int file_own(struct ctx *c, int fd)
{
    if (fd >= 0) {
        int *owned = NEW(c, int, 1);

        *owned = fd;
        arena_defer(&c->arena, close_owned, owned);
    }
    return fd;
}

bool file_read_fd(struct ctx *c, int fd, size_t max, struct bytes *content)
{
    struct buffer buffer = buffer_new(c);
    char chunk[4096];

    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (got < 0)
            return fail_errno(c, E_UNAVAILABLE, "Reading failed");
        if (buffer.size + (size_t)got > max)
            return fail(c, E_TOO_LARGE, "It is larger than %zu bytes", max);
        buffer_add_bytes(&buffer, chunk, (size_t)got);
    }
    *content = buffer_bytes(&buffer);
    return true;
}

bool file_read(struct ctx *c, int folder, const char *path, size_t max, struct bytes *content)
{
    int fd = file_own(c, openat(folder, path, O_RDONLY | O_CLOEXEC));

    if (fd < 0)
        return fail_errno(c, errno == ENOENT ? E_NOT_FOUND : E_UNAVAILABLE, "Cannot open %s", path);
    return file_read_fd(c, fd, max, content) || reword(c, "%s: %s", path, c->error.message);
}

bool file_write_fd(struct ctx *c, int fd, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, content.data + done, content.size - done));

        if (written < 0)
            return fail_errno(c, E_UNAVAILABLE, "Writing failed");
        done += (size_t)written;
    }
    return true;
}

static bool write_new(struct ctx *c, int folder, const char *path, struct bytes content, mode_t mode)
{
    int fd = file_own(c, openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));

    if (fd < 0)
        return fail_errno(c, errno == EEXIST ? E_CONFLICT : E_UNAVAILABLE, "Cannot create %s", path);
    if (file_write_fd(c, fd, content) && fchmod(fd, mode) == 0 && fsync(fd) == 0)
        return true;
    fail_errno(c, E_UNAVAILABLE, "Cannot save %s", path);
    unlinkat(folder, path, 0);
    return false;
}

bool file_write_whole(struct ctx *c, int folder, const char *name, struct bytes content, mode_t mode)
{
    const char *draft = text_format(c, ".%s.new", name);

    unlinkat(folder, draft, 0);
    return write_new(c, folder, draft, content, mode)
        && ((renameat(folder, draft, folder, name) == 0 && fsync(folder) == 0)
            || fail_errno(c, E_UNAVAILABLE, "Cannot replace %s", name));
}

bool file_create(struct ctx *c, const char *path, struct bytes content, mode_t mode)
{
    return write_new(c, AT_FDCWD, path, content, mode);
}

bool file_make_folder(struct ctx *c, const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    if (errno == ENOENT && file_make_folder(c, file_parent(c, path), 0755) && mkdir(path, mode) == 0)
        return true;
    return fail_errno(c, E_UNAVAILABLE, "Cannot create the folder %s", path);
}

char *file_parent(struct ctx *c, const char *path)
{
    return text_copy(c, dirname(text_copy(c, path)));
}
