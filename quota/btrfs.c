/* btrfs: a subvolume for each directory, limited through its qgroup. */
#include "base/file.h"
#include "quota/backend.h"

#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>

/* "0/257", or NULL unless the path is the top of a subvolume. */
static const char *qgroup_of(struct ctx *c, const char *path)
{
    struct btrfs_ioctl_ino_lookup_args lookup = {.objectid = BTRFS_FIRST_FREE_OBJECTID};
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool is_top = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == BTRFS_FIRST_FREE_OBJECTID
               && ioctl(fd, BTRFS_IOC_INO_LOOKUP, &lookup) == 0;

    if (fd >= 0)
        close(fd);
    return is_top ? text_format(c, "0/%llu", lookup.treeid) : NULL;
}

static bool make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(c, volume, ARGV("btrfs", "subvolume", "create", quota_path(c, volume, dir->name)), NULL);
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    const char *path = quota_path(c, volume, dir->name), *qgroup = qgroup_of(c, path);

    if (!qgroup)
        return fail(c, E_CONFLICT, "%s is not a btrfs subvolume.", path);
    return tool_run(
        c, volume,
        ARGV("btrfs", "qgroup", "limit", limit.bytes ? decimal(c, limit.bytes) : "none", qgroup, volume->root), NULL);
}

/* A row is: qgroup, referenced, exclusive, limit. Without --sync the figures lag by a commit. */
static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    json_t *rows = j_object(c);
    const char *output;

    if (!tool_run(c, volume, ARGV("btrfs", "qgroup", "show", "-r", "--raw", "--sync", volume->root), &output))
        return false;
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        json_t *row = tool_words(c, *line);

        j_set(rows, word_at(row, 0), row);
    }
    for (struct quota_dir *dir = dirs; dir < dirs + count; dir++) {
        const json_t *row = json_object_get(rows, qgroup_of(c, quota_path(c, volume, dir->name)));

        if (!row)
            continue;
        if (!text_to_int(word_at(row, 1), &dir->used.bytes)
            || !(text_equal(word_at(row, 3), "none") || text_to_int(word_at(row, 3), &dir->limit.bytes)))
            return tool_misread(c, "btrfs", j_join(c, row, " "));
        dir->is_read = true;
    }
    return true;
}

static bool set_read_only(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, bool is_read_only)
{
    return tool_run(c, volume,
                    ARGV("btrfs", "property", "set", "-t", "subvol", quota_path(c, volume, dir->name), "ro",
                         is_read_only ? "true" : "false"),
                    NULL);
}

const struct quota_backend btrfs_backend = {
    "btrfs", 1, .set = set, .read_all = read_all, .make = make, .set_read_only = set_read_only};
