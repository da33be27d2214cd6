/* No limits. Usage is counted by walking each directory. */
#include "quota/backend.h"

/* du fails when a file goes while it counts, and still gives its total. A directory too large to count in time is left
 * unread, so that the others are not. */
static bool read_one(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    const char *output;

    if (!tool_run(c, volume, ARGV("du", "-s", "-x", "-B1", "--", quota_path(c, volume, dir->name)), &output))
        recover(c);
    dir->is_read = text_to_int(word_at(tool_words(c, output), 0), &dir->used.bytes);
    return true;
}

const struct quota_backend none_backend = {"none", 1, .read_one = read_one};
