/* gatehouse-quota: the far end of `quota = command` over SSH. sshd runs it on a file server as a key's forced command.
 * Its own arguments say which volumes that key may touch; SSH_ORIGINAL_COMMAND says what to do. */
#include "base/config.h"
#include "base/file.h"
#include "base/names.h"
#include "quota/backend.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define USAGE "Run it as the forced command of an SSH key: gatehouse-quota FILE_SYSTEM:ROOT[:TARGET]..."

enum { TOOL_SECONDS = 100 };

static bool no_sign_of_life(struct ctx *c)
{
    return true;
}

static bool run_tool(struct ctx *c, const char *const *argv, int seconds, struct bytes *output)
{
    return seconds ? process_run(c, argv, seconds, output) : process_run_to_end(c, argv, no_sign_of_life);
}

static bool find_volume(struct ctx *c, char **allowed, const char *root, struct quota_volume *volume)
{
    for (; *allowed; allowed++) {
        char **parts = text_split(c, *allowed, ':');

        if (text_is_empty(parts[1]))
            return fail(c, E_INVALID, USAGE);
        if (!text_equal(parts[1], root))
            continue;
        *volume = (struct quota_volume){
            .root = parts[1], .target = or_empty(parts[2]), .timeout_seconds = TOOL_SECONDS, .run = run_tool};
        return setting_quota_backend(c, parts[0], (void *)&volume->backend)
            || reword(c, "The file system %s.", c->error.message);
    }
    return fail(c, E_FORBIDDEN, "This key may not touch %.200s.", root);
}

static bool is_directory(struct ctx *c, const struct quota_volume *volume, const char *name)
{
    struct stat status;

    return lstat(quota_path(c, volume, name), &status) == 0 && S_ISDIR(status.st_mode);
}

static bool print_all(struct ctx *c, const struct quota_volume *volume)
{
    DIR *root = opendir(volume->root);
    json_t *names = j_array(c);

    if (!root)
        return fail_errno(c, E_UNAVAILABLE, "Cannot list %s", volume->root);
    for (const struct dirent *entry; (entry = readdir(root));)
        if (name_is_usable(entry->d_name) && is_directory(c, volume, entry->d_name))
            j_push(names, entry->d_name);
    closedir(root);

    size_t count = json_array_size(names);
    struct quota_dir *dirs = NEW(c, struct quota_dir, count + 1);
    for (size_t i = 0; i < count; i++)
        dirs[i].name = word_at(names, i);
    if (!quota_read_as_found(c, volume, dirs, count))
        return false;
    for (const struct quota_dir *dir = dirs; dir < dirs + count; dir++)
        if (dir->is_read)
            printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", dir->name, dir->used.bytes, dir->limit.bytes,
                   dir->used.files, dir->limit.files);
    return true;
}

/* A directory that has a project of its own stays in it, or else the files that it has would no longer count. */
static bool set_limit(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir,
                      struct quota_amount limit)
{
    struct quota_dir found = {dir->name}, root = {"."};

    if (!is_directory(c, volume, dir->name))
        return fail(c, E_CONFLICT, "%s is not a directory.", quota_path(c, volume, dir->name));
    if (volume->backend->identify
        && !(volume->backend->identify(c, volume, &found) && volume->backend->identify(c, volume, &root)))
        return false;
    return quota_set(c, volume, found.project && found.project != root.project ? &found : dir, limit);
}

static bool read_numbers(const json_t *words, int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!text_to_int(word_at(words, 3 + i), &numbers[i]) || numbers[i] < 0)
            return false;
    return json_array_size(words) == 3 + count;
}

static bool serve(struct ctx *c, char **allowed, const json_t *words)
{
    const char *verb = word_at(words, 1), *path = word_at(words, 2);
    struct quota_dir dir = {last_component(path)};
    struct quota_volume volume;
    int64_t numbers[3];

    if (!*allowed || !text_equal(word_at(words, 0), "gatehouse-quota"))
        return fail(c, E_INVALID, USAGE);
    if (text_equal(verb, "read"))
        return find_volume(c, allowed, path, &volume) && print_all(c, &volume);
    if (!text_has_word("make set remove", verb) || !name_is_usable(dir.name)
        || !read_numbers(words, numbers, text_equal(verb, "set") ? 3 : 1))
        return fail(c, E_INVALID,
                    "The command is not one of: read ROOT, make PATH PROJECT, set PATH PROJECT BYTES FILES,"
                    " remove PATH PROJECT.");
    if (!find_volume(c, allowed, file_parent(c, path), &volume))
        return false;
    dir.project = numbers[0];
    if (text_equal(verb, "set"))
        return set_limit(c, &volume, &dir, (struct quota_amount){numbers[1], numbers[2]});
    return (text_equal(verb, "make") ? quota_make : quota_remove)(c, &volume, &dir);
}

int main(int argc, char **argv)
{
    struct ctx c = {0};
    bool ok = serve(&c, argv + 1, tool_words(&c, or_empty(getenv("SSH_ORIGINAL_COMMAND"))));

    if (!ok)
        (void)fprintf(stderr, "%s\n", c.error.message);
    ctx_close(&c);
    return !ok;
}
