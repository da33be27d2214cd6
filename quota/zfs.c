/* ZFS: a dataset for each directory. The target is the dataset that is mounted at the root. */
#include "quota/backend.h"

static const char *dataset(struct ctx *c, const struct quota_volume *volume, const struct quota_dir *dir)
{
    return text_format(c, "%s/%s", volume->target, dir->name);
}

static bool make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(c, volume, ARGV("zfs", "create", "-o", "acltype=posixacl", dataset(c, volume, dir)), NULL);
}

/* refquota leaves out snapshots, which a user cannot delete. ZFS refuses one below what is in use, so a directory that
 * is over its limit is held at its present size. */
static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    const char *name = dataset(c, volume, dir), *output;
    int64_t used;

    if (strchr(dir->name, '@'))
        return fail(c, E_CONFLICT, "ZFS would take %s for a snapshot, so it can have no limit.", name);

    if (!tool_run(c, volume, ARGV("zfs", "list", "-H", "-p", "-o", "referenced", name), &output))
        return false;
    if (!text_to_int(text_trim(c, output), &used))
        return tool_misread(c, "zfs", output);

    const char *value = limit.bytes ? decimal(c, limit.bytes > used ? limit.bytes : used) : "none";
    return tool_run(c, volume, ARGV("zfs", "set", text_format(c, "refquota=%s", value), name), NULL);
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char *output, *prefix = text_format(c, "%s/", volume->target);

    if (!tool_run(c, volume,
                  ARGV("zfs", "list", "-H", "-p", "-t", "filesystem", "-d", "1", "-o", "name,referenced,refquota",
                       volume->target),
                  &output))
        return false;
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        const json_t *row = j_split(c, *line, '\t');
        struct quota_dir *dir =
            text_starts(*line, prefix) ? dir_named(dirs, count, word_at(row, 0) + strlen(prefix)) : NULL;

        if (!dir)
            continue;
        if (!text_to_int(word_at(row, 1), &dir->used.bytes)
            || !(text_has_word("none -", word_at(row, 2)) || text_to_int(word_at(row, 2), &dir->limit.bytes)))
            return tool_misread(c, "zfs", *line);
        dir->is_read = true;
    }
    return true;
}

static bool set_read_only(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, bool is_read_only)
{
    return tool_run(c, volume,
                    ARGV("zfs", "set", is_read_only ? "readonly=on" : "readonly=off", dataset(c, volume, dir)), NULL);
}

/* Without -r, ZFS refuses a dataset that has a snapshot. */
static bool destroy(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(c, volume, ARGV("zfs", "destroy", "-r", dataset(c, volume, dir)), NULL)
        || (strstr(c->error.message, "does not exist") && recover(c).code);
}

const struct quota_backend zfs_backend = {"zfs",
                                          1,
                                          .needs_target = true,
                                          .set = set,
                                          .read_all = read_all,
                                          .make = make,
                                          .remove = destroy,
                                          .set_read_only = set_read_only};
