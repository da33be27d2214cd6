/* GPFS (IBM Storage Scale): a fileset for each directory. The target is the file system's device. */
#include "quota/backend.h"

#define TOOL(name) "/usr/lpp/mmfs/bin/" name

enum { LARGEST_BLOCK_BYTES = 16 * KIB * KIB };

/* Reads -Y output: colon-separated, percent-encoded, with the columns' names in a HEADER row. Rows are filed by `key`.
 */
static bool read_table(struct ctx *c, const struct quota_volume *volume, const char *const *argv, const char *key,
                       json_t **rows)
{
    const char *output;
    char **header = NULL;

    *rows = j_object(c);
    if (!tool_run(c, volume, argv, &output))
        return false;
    for (char **line = text_split(c, output, '\n'); *line; line++) {
        char **cells = text_split(c, *line, ':');
        json_t *row = j_object(c);

        if (strstr(*line, ":HEADER:")) {
            header = cells;
            continue;
        }
        for (size_t i = 0; header && header[i] && cells[i]; i++)
            j_set(row, header[i], url_decode(c, cells[i], strlen(cells[i])).data);
        if (j_text(row, key))
            j_set(*rows, j_text(row, key), row);
    }
    return header || tool_misread(c, last_component(argv[0]), output);
}

static bool list_filesets(struct ctx *c, const struct quota_volume *volume, const char *key, json_t **filesets)
{
    return read_table(c, volume, ARGV(TOOL("mmlsfileset"), volume->target, "-Y"), key, filesets);
}

static const char *fileset_of(struct ctx *c, const struct quota_volume *volume, const json_t *by_path,
                              const struct quota_dir *dir)
{
    return j_text(json_object_get(by_path, quota_path(c, volume, dir->name)), "filesetName");
}

static const char *own_fileset(struct ctx *c, const struct quota_dir *dir)
{
    return text_format(c, "gatehouse-%" PRId64, dir->project);
}

static bool make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *fileset = own_fileset(c, dir);
    json_t *known;

    return list_filesets(c, volume, "filesetName", &known)
        && (json_object_get(known, fileset)
            || tool_run(c, volume, ARGV(TOOL("mmcrfileset"), volume->target, fileset), NULL))
        && tool_run(c, volume,
                    ARGV(TOOL("mmlinkfileset"), volume->target, fileset, "-J", quota_path(c, volume, dir->name)), NULL);
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    json_t *known;

    if (!list_filesets(c, volume, "path", &known))
        return false;

    const char *fileset = fileset_of(c, volume, known, dir);
    if (!fileset)
        return fail(c, E_CONFLICT, "%s is not the junction of a fileset.", quota_path(c, volume, dir->name));
    int64_t blocks = kibibytes(limit.bytes);
    return tool_run(c, volume,
                    ARGV(TOOL("mmsetquota"), text_format(c, "%s:%s", volume->target, fileset), "--block",
                         text_format(c, "%" PRId64 "K:%" PRId64 "K", blocks, blocks), "--files",
                         text_format(c, "%" PRId64 ":%" PRId64, limit.files, limit.files)),
                    NULL);
}

static bool read_cell(const json_t *row, const char *column, int64_t *figure)
{
    return text_to_int(or_empty(j_text(row, column)), figure);
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    json_t *known, *quotas;

    if (!list_filesets(c, volume, "path", &known)
        || !read_table(c, volume, ARGV(TOOL("mmrepquota"), "-j", "-Y", volume->target), "name", &quotas))
        return false;
    for (struct quota_dir *dir = dirs; dir < dirs + count; dir++) {
        const json_t *row = json_object_get(quotas, fileset_of(c, volume, known, dir));

        if (!row)
            continue;
        if (!read_cell(row, "blockUsage", &dir->used.bytes) || !read_cell(row, "blockLimit", &dir->limit.bytes)
            || !read_cell(row, "filesUsage", &dir->used.files) || !read_cell(row, "filesLimit", &dir->limit.files))
            return tool_misread(c, "mmrepquota", j_dump(c, row));
        dir->used.bytes *= KIB;
        dir->limit.bytes *= KIB;
        dir->is_read = true;
    }
    return true;
}

static bool remove_fileset(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    json_t *known;

    if (!list_filesets(c, volume, "path", &known))
        return false;

    const char *fileset = fileset_of(c, volume, known, dir);
    if (fileset && !tool_run(c, volume, ARGV(TOOL("mmunlinkfileset"), volume->target, fileset), NULL))
        return false;
    if (!fileset) { /* an earlier try may have unlinked it */
        if (!list_filesets(c, volume, "filesetName", &known))
            return false;
        fileset = j_text(json_object_get(known, own_fileset(c, dir)), "filesetName");
    }
    return !fileset || tool_run(c, volume, ARGV(TOOL("mmdelfileset"), volume->target, fileset, "-f"), NULL);
}

const struct quota_backend gpfs_backend = {
    "gpfs",     LARGEST_BLOCK_BYTES,  .limits_files = true, .needs_target = true,
    .set = set, .read_all = read_all, .make = make,         .remove = remove_fileset};
