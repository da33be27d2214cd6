/* Any other file system, through a program of the site's. docs/file-systems.md says what it must do. */
#include "quota/backend.h"

#include <string.h>

#define OVER_SSH "ssh://"

/* Runs the program with a verb, the path of `name` (NULL: the root) and numbers. For ssh://[USER@]HOST[:PORT]/ROOT the
 * program is gatehouse-quota on that server, and paths are those that it has there. */
static bool run(struct ctx *c, const struct quota_volume *volume, const char *verb, const char *name,
                const char *const *numbers, const char **output)
{
    const char *root = volume->root, *argv[24] = {volume->target};
    size_t count = 1;

    if (text_starts(volume->target, OVER_SSH)) {
        root = strchr(volume->target + strlen(OVER_SSH), '/');
        if (!root || !text_only(root, LOWER UPPER DIGITS "/._-", 1000))
            return fail(c, E_INVALID, "The target %s must end with the volume's path on the server.", volume->target);

        const char *const *words = ARGV(
            "ssh", "-F", "/dev/null", "-T", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oIdentitiesOnly=yes",
            "-oLogLevel=ERROR", CONCAT(c, "-oUserKnownHostsFile=", volume->ssh_known_hosts), "-i", volume->ssh_key_file,
            text_from(c, volume->target, (size_t)(root - volume->target)), "gatehouse-quota");
        for (count = 0; words[count]; count++)
            argv[count] = words[count];
    }
    argv[count++] = verb;
    argv[count++] = name ? CONCAT(c, root, "/", name) : root;
    while (numbers && *numbers)
        argv[count++] = *numbers++;
    return tool_run(c, volume, argv, output);
}

static bool make(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return run(c, volume, "make", dir->name, ARGV(decimal(c, dir->project)), NULL);
}

static bool set(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir, struct quota_amount limit)
{
    return run(c, volume, "set", dir->name,
               ARGV(decimal(c, dir->project), decimal(c, limit.bytes), decimal(c, limit.files)), NULL);
}

static bool remove_dir(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return run(c, volume, "remove", dir->name, ARGV(decimal(c, dir->project)), NULL);
}

static bool read_all(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dirs, size_t count)
{
    const char *output;

    if (!run(c, volume, "read", NULL, NULL, &output))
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

const struct quota_backend command_backend = {"command",           (int64_t)KIB *KIB,    .needs_target = true,
                                              .set = set,          .read_all = read_all, .make = make,
                                              .remove = remove_dir};
