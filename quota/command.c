/* Any other file system, through a program of the site's. docs/file-systems.md says what it must do. */
#include "quota/backend.h"

static bool make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(c, volume, ARGV(volume->target, "make", quota_path(c, volume, dir->name), decimal(c, dir->project)),
                    NULL);
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    return tool_run(c, volume,
                    ARGV(volume->target, "set", quota_path(c, volume, dir->name), decimal(c, dir->project),
                         decimal(c, limit.bytes), decimal(c, limit.files)),
                    NULL);
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char *output;

    if (!tool_run(c, volume, ARGV(volume->target, "read", volume->root), &output))
        return false;
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        const json_t *row = tool_words(c, *line);
        struct quota_dir *dir = dir_named(dirs, count, word_at(row, 0));

        if (!dir)
            continue;
        if (!text_to_int(word_at(row, 1), &dir->used.bytes) || !text_to_int(word_at(row, 2), &dir->limit.bytes)
            || !text_to_int(word_at(row, 3), &dir->used.files) || !text_to_int(word_at(row, 4), &dir->limit.files))
            return tool_misread(c, volume->target, *line);
        dir->is_read = true;
    }
    return true;
}

static bool remove_dir(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(c, volume,
                    ARGV(volume->target, "remove", quota_path(c, volume, dir->name), decimal(c, dir->project)), NULL);
}

const struct quota_backend command_backend = {"command",           (int64_t)KIB *KIB,    .needs_target = true,
                                              .set = set,          .read_all = read_all, .make = make,
                                              .remove = remove_dir};
