#include "agent/daemon/files/tree.h"

#include "agent/daemon/detached.h"
#include "agent/file_name.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>

enum { MAX_DEPTH = 200 };

bool entry_at(struct ctx *c, const struct place *place, struct entry *entry)
{
    *entry = (struct entry){place->folder, place->name, place->path};
    return fstatat(place->folder, place->name, &entry->status, AT_SYMLINK_NOFOLLOW) == 0
        || fail_on(c, "open", place->path);
}

static bool fail_replaced(struct ctx *c, const struct entry *entry)
{
    return fail(c, E_CONFLICT, "%s was replaced while it was read.",
                file_name_for_page(c, file_name_encode(c, entry->path)));
}

bool entry_read_link(struct ctx *c, const struct entry *entry, const char **target)
{
    char text[PATH_MAX] = "";

    if (readlinkat(entry->folder, entry->name, text, sizeof text - 1) < 0)
        return errno == EINVAL ? fail_replaced(c, entry) : fail_on(c, "read", entry->path);
    *target = text_copy(c, text);
    return true;
}

bool entry_open(struct ctx *c, const struct entry *entry, int *fd)
{
    struct found found = {entry->path,
                          .fd = file_own(c, openat(entry->folder, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC))};

    if (found.fd < 0 || fstat(found.fd, &found.status) != 0)
        return fail_on(c, "open", entry->path);
    if ((found.status.st_mode & S_IFMT) != (entry->status.st_mode & S_IFMT))
        return fail_replaced(c, entry);
    return open_found(c, &found, S_ISDIR(entry->status.st_mode) ? S_IFDIR : S_IFREG, fd);
}

static bool visit_one(struct ctx *c, const struct entry *folder, int fd, const char *name, entry_visitor *visit,
                      void *state)
{
    struct entry entry = {fd, name, CONCAT(c, folder->path, "/", name), .depth = folder->depth + 1};

    if (fstatat(fd, name, &entry.status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_on(c, "open", entry.path);
    return visit(c, &entry, state);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

bool entry_each(struct ctx *c, const struct entry *folder, entry_visitor *visit, void *state)
{
    int fd = -1;

    if (folder->depth >= MAX_DEPTH)
        return fail(c, E_CONFLICT, "It has folders more than %d deep.", MAX_DEPTH);
    if (!entry_open(c, folder, &fd))
        return false;

    DIR *names = fdopendir(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!names)
        return fail_on(c, "read", folder->path);
    arena_defer(&c->arena, close_folder, names);
    for (;;) {
        errno = 0;
        const struct dirent *each = readdir(names);
        if (!each)
            return !errno || fail_on(c, "read", folder->path);
        if (text_equal(each->d_name, ".") || text_equal(each->d_name, ".."))
            continue;
        struct ctx step = ctx_child(c);
        if (!ctx_return(c, &step, visit_one(&step, folder, fd, each->d_name, visit, state)))
            return false;
    }
}

bool entry_delete(struct ctx *c, const struct entry *entry, void *call)
{
    bool is_folder = S_ISDIR(entry->status.st_mode);

    if ((call && !detached_pulse(c, call)) || (is_folder && !entry_each(c, entry, entry_delete, call)))
        return false;
    return unlinkat(entry->folder, entry->name, is_folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT
        || fail_on(c, "delete", entry->path);
}
