#include "quota/quota.h"

#include "base/file.h"
#include "quota/backend.h"

#include <errno.h>

static const struct quota_backend *const backends[] = {
    &btrfs_backend,  &xfs_backend,  &ext4_backend, &weka_backend,    &lustre_backend,
    &cephfs_backend, &gpfs_backend, &zfs_backend,  &command_backend, &none_backend,
};

bool setting_quota_backend(struct ctx *c, const char *value, void *target)
{
    json_t *names = j_array(c);

    for (size_t i = 0; i < COUNT(backends); i++) {
        if (text_equal(backends[i]->name, value)) {
            *(const struct quota_backend **)target = backends[i];
            return true;
        }
        j_push(names, backends[i]->name);
    }
    return fail(c, E_INVALID, "must be one of %s", j_join(c, names, ", "));
}

char *quota_path(struct ctx *c, const struct quota_volume *volume, const char *name)
{
    return text_format(c, "%s/%s", volume->root, name);
}

static bool is_missing(const char *path)
{
    struct stat status;

    return lstat(path, &status) != 0 && errno == ENOENT;
}

static bool tag(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return !volume->backend->tag || volume->backend->tag(c, volume, dir);
}

bool quota_make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *path = quota_path(c, volume, dir->name);
    quota_action *make = volume->backend->make;

    if (is_missing(path)) {
        if (make && !make(c, volume, dir))
            return false;
        if ((make ? chmod(path, 0700) : mkdir(path, 0700)) != 0)
            return fail_errno(c, E_UNAVAILABLE, "Cannot make %s", path);
    }
    return tag(c, volume, dir);
}

bool quota_remove(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *path = quota_path(c, volume, dir->name);

    if (volume->backend->remove)
        return volume->backend->remove(c, volume, dir);
    return tool_run(c, volume, ARGV("rm", "-rf", "--one-file-system", "--", path), NULL);
}

bool quota_set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    return !volume->backend->set || (tag(c, volume, dir) && volume->backend->set(c, volume, dir, limit));
}

bool quota_read(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    if (volume->backend->read_all)
        return !count || volume->backend->read_all(c, volume, dirs, count);
    for (struct quota_dir *dir = dirs; dir < dirs + count; dir++) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step,
                        is_missing(quota_path(&step, volume, dir->name))
                            || volume->backend->read_one(&step, volume, dir)))
            return false;
    }
    return true;
}

bool quota_read_as_found(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    quota_action *identify = volume->backend->identify;

    for (struct quota_dir *dir = dirs; identify && dir < dirs + count; dir++) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, identify(&step, volume, dir)))
            return false;
    }
    if (!quota_read(c, volume, dirs, count))
        return false;
    /* Project 0 is all that is in no other. One that several share says nothing of any of them. */
    json_t *holders = j_object(c);
    for (struct quota_dir *dir = dirs; identify && dir < dirs + count; dir++)
        j_set(holders, decimal(c, dir->project), j_int(holders, decimal(c, dir->project)) + 1);
    for (struct quota_dir *dir = dirs; identify && dir < dirs + count; dir++)
        dir->is_read = dir->is_read && dir->project && j_int(holders, decimal(c, dir->project)) == 1;
    return true;
}

bool quota_adopt(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const struct quota_backend *backend = volume->backend;

    return (!backend->identify || backend->identify(c, volume, dir)) && (!dir->project || quota_read(c, volume, dir, 1))
        && (dir->is_read
            || fail(c, E_CONFLICT, "%s does not count %s by itself, so it can have no limit. Give it a quota first.",
                    backend->name, quota_path(c, volume, dir->name)));
}
