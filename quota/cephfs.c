/* CephFS: limits and usage are extended attributes of the directory. */
#include "quota/backend.h"

#include <stddef.h>

#define FILE_HEADING "# file: "

static const struct attribute {
    const char *name;
    size_t offset;
} attributes[] = {
    {"ceph.dir.rbytes", offsetof(struct quota_dir, used.bytes)},
    {"ceph.dir.rentries", offsetof(struct quota_dir, used.files)},
    {"ceph.quota.max_bytes", offsetof(struct quota_dir, limit.bytes)},
    {"ceph.quota.max_files", offsetof(struct quota_dir, limit.files)},
};

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    const char *path = quota_path(c, volume, dir->name);
    const char *bytes = decimal(c, (limit.bytes + 4095) / 4096 * 4096); /* some releases take only whole pages */

    return tool_run(c, volume, ARGV("setfattr", "-n", "ceph.quota.max_bytes", "-v", bytes, path), NULL)
        && tool_run(c, volume, ARGV("setfattr", "-n", "ceph.quota.max_files", "-v", decimal(c, limit.files), path),
                    NULL);
}

/* Each directory has a heading, and then the line NAME="VALUE". */
static bool parse(struct ctx *c, const char *output, const struct attribute *attribute, struct quota_dir *dirs,
                  size_t count)
{
    struct quota_dir *dir = NULL;

    for (char **line = text_split(c, output, '\n'); *line; line++) {
        if (text_starts(*line, FILE_HEADING))
            dir = dir_named(dirs, count, last_component(*line));
        if (!dir || !text_starts(*line, attribute->name))
            continue;
        if (!text_to_int(or_empty(text_split(c, *line, '"')[1]), (int64_t *)((char *)dir + attribute->offset)))
            return tool_misread(c, "getfattr", *line);
        dir->is_read = true;
    }
    return true;
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char **argv = NEW(c, const char *, count + 5), *output;

    argv[0] = "getfattr";
    argv[1] = "--absolute-names";
    argv[2] = "-n";
    for (size_t i = 0; i < count; i++)
        argv[4 + i] = quota_path(c, volume, dirs[i].name);
    for (const struct attribute *attribute = attributes; attribute < attributes + COUNT(attributes); attribute++) {
        argv[3] = attribute->name;
        /* It goes on past a directory that is gone or has no limit, and fails at the end. */
        if (!tool_run(c, volume, argv, &output) && !strstr(c->error.message, "No such "))
            return false;
        recover(c);
        if (!parse(c, output, attribute, dirs, count))
            return false;
    }
    return true;
}

const struct quota_backend cephfs_backend = {"cephfs", 4096, .limits_files = true, .set = set, .read_all = read_all};
