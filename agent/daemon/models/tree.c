#include "agent/daemon/models/models.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/statvfs.h>

char *path_join(struct ctx *c, const char *folder, const char *name)
{
    return text_format(c, "%s/%s", folder, name);
}

char *work_path(struct ctx *c, const char *name)
{
    return text_format(c, "%s/.locks/gatehouse/%s", models_config.cache, name);
}

bool path_is_out_of_reach(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
}

bool tree_names(struct ctx *c, const char *path, json_t **names)
{
    *names = j_array(c);
    DIR *folder = opendir(path);

    if (!folder)
        return path_is_out_of_reach() || fail_errno(c, E_UNAVAILABLE, "Cannot list %s", path);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            j_push(*names, entry->d_name);
    bool ok = !errno || fail_errno(c, E_UNAVAILABLE, "Cannot list %s", path);
    closedir(folder);
    return ok;
}

bool tree_walk(struct ctx *c, const char *path, tree_visitor *visit, void *state)
{
    json_t *names = NULL, *name;
    struct stat status;
    size_t i;

    if (lstat(path, &status) != 0)
        return path_is_out_of_reach() || fail_errno(c, E_UNAVAILABLE, "Cannot look at %s", path);
    if (S_ISDIR(status.st_mode) && !tree_names(c, path, &names))
        return false;
    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, tree_walk(&step, path_join(&step, path, json_string_value(name)), visit, state)))
            return false;
    }
    return visit(c, path, &status, state);
}

static bool remove_one(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    return remove(path) == 0 || errno == ENOENT || fail_errno(c, E_UNAVAILABLE, "Cannot remove %s", path);
}

bool tree_remove(struct ctx *c, const char *path)
{
    return tree_walk(c, path, remove_one, NULL);
}

static bool add_size(struct ctx *c, const char *path, const struct stat *status, void *bytes)
{
    *(int64_t *)bytes += S_ISREG(status->st_mode) ? status->st_size : 0;
    return true;
}

int64_t tree_bytes(struct ctx *c, const char *path)
{
    int64_t bytes = 0;

    if (!tree_walk(c, path, add_size, &bytes))
        recover(c);
    return bytes;
}

int64_t cache_free_bytes(void)
{
    struct statvfs disk;

    return statvfs(models_config.cache, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : 0;
}
