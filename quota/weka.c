/* WekaFS: directory quotas, through the weka command. Root must be logged in to the cluster. */
#include "quota/backend.h"

/* Weka first counts a directory that is not empty, and must not be interrupted in that. It enforces a soft limit too,
 * after its grace period, so one that is left from before is cleared. */
static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    const char *hard = limit.bytes ? text_format(c, "%" PRId64 "B", limit.bytes) : "0";

    return volume->run(
        c, ARGV("weka", "fs", "quota", "set", quota_path(c, volume, dir->name), "--hard", hard, "--soft", "0"), 0,
        NULL);
}

/* Weka's own CSI driver writes the largest number for no limit. */
static int64_t limit_in(const json_t *row, const char *key)
{
    return j_int(row, key) == INT64_MAX ? 0 : j_int(row, key);
}

/* Paths are listed from the top of the file system, not from where it is mounted, so only their ends can be matched.
 * A quota further down may have the same name: the shortest path is the root's own child. */
static const json_t *row_of(const json_t *rows, const char *name)
{
    const json_t *best = NULL, *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        const char *path = or_empty(j_text(row, "path"));

        if (text_equal(last_component(path), name) && (!best || strlen(path) < strlen(j_text(best, "path"))))
            best = row;
    }
    return best;
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char *output;
    json_t *rows;

    if (!tool_run(c, volume, ARGV("weka", "fs", "quota", "list", "--under", volume->root, "--all", "-R", "-J"),
                  &output))
        return false;
    if (!j_parse(c, bytes_of(output), &rows) || !json_is_array(rows)) {
        recover(c);
        return tool_misread(c, "weka", output);
    }
    for (struct quota_dir *dir = dirs; dir < dirs + count; dir++) {
        const json_t *row = row_of(rows, dir->name);

        if (!row)
            continue;
        if (!json_is_integer(j_get(row, "total_bytes")))
            return tool_misread(c, "weka", j_dump(c, row));
        dir->is_read = true;
        dir->used.bytes = j_int(row, "total_bytes");
        int64_t hard = limit_in(row, "hard_limit_bytes"), soft = limit_in(row, "soft_limit_bytes");
        dir->limit.bytes = soft && (!hard || soft < hard) ? soft : hard;
    }
    return true;
}

const struct quota_backend weka_backend = {"weka", 4096, .set = set, .read_all = read_all};
