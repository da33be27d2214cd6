/* Lustre: project quotas, through lfs. */
#include "quota/backend.h"

static bool tag(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return tool_run(
        c, volume, ARGV("lfs", "project", "-d", "-s", "-p", decimal(c, dir->project), quota_path(c, volume, dir->name)),
        NULL);
}

/* The line is: project, P if it is inherited, path. Without the P new files are not counted, so it is as good as none.
 */
static bool identify(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *output;

    if (!tool_run(c, volume, ARGV("lfs", "project", "-d", quota_path(c, volume, dir->name)), &output))
        return false;

    const json_t *words = tool_words(c, output);
    if (!text_to_int(word_at(words, 0), &dir->project))
        return tool_misread(c, "lfs", output);
    if (!text_equal(word_at(words, 1), "P"))
        dir->project = 0;
    return true;
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    return tool_run(c, volume,
                    ARGV("lfs", "setquota", "-p", decimal(c, dir->project), "-b", "0", "-B",
                         decimal(c, kibibytes(limit.bytes)), "-i", "0", "-I", decimal(c, limit.files), volume->root),
                    NULL);
}

/* A star marks a figure that is over its limit. */
static bool read_figure(struct ctx *c, const char *word, int64_t *figure)
{
    return text_to_int(text_from(c, word, strcspn(word, "*")), figure);
}

/* The words are: path, then used, soft, hard and grace, for kibibytes and again for files. A long path has a line to
 * itself. A figure in brackets, which a server failed to confirm, is an error. */
static bool read_one(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *output;

    if (!tool_run(c, volume, ARGV("lfs", "quota", "-q", "-p", decimal(c, dir->project), volume->root), &output))
        return false;

    const json_t *words = tool_words(c, output);
    if (!read_figure(c, word_at(words, 1), &dir->used.bytes) || !read_figure(c, word_at(words, 3), &dir->limit.bytes)
        || !read_figure(c, word_at(words, 5), &dir->used.files)
        || !read_figure(c, word_at(words, 7), &dir->limit.files))
        return tool_misread(c, "lfs", output);
    dir->used.bytes *= KIB;
    dir->limit.bytes *= KIB;
    dir->is_read = true;
    return true;
}

const struct quota_backend lustre_backend = {
    "lustre", KIB, .limits_files = true, .set = set, .read_one = read_one, .tag = tag, .identify = identify};
