/* Reads `files`, `repos` and `volumes`. */
#include "server/features/submit/dstack/parts.h"

#include <ctype.h>

enum { MAX_MOUNTS = 100 };

static const char *text_of(const struct tree *map, const char *key)
{
    return tree_get(map, key) ? tree_get(map, key)->text : "";
}

static bool is_plain(const char *text)
{
    return *text && strlen(text) <= 1000 && !text_has_control(text, "");
}

/* git@host:path, or scheme://host/path. */
static bool is_url(const char *text)
{
    size_t first = strcspn(text, ":");

    return text[first] && (memchr(text, '@', first) || text_starts(text + first, "://"));
}

/* SOURCE or SOURCE:PATH. The first colon of an address or of C:\folder belongs to the source, as does a port's. */
static void split_shorthand(struct ctx *c, const char *text, struct dstack_mount *mount)
{
    bool has_drive = isalpha((unsigned char)*text) && (text_starts(text + 1, ":\\") || text_starts(text + 1, ":/"));
    const char *from = is_url(text) || has_drive ? strchr(text, ':') + 1 : text;
    const char *colon = strchr(text_starts(from, "//") ? from + 2 + strcspn(from + 2, "/") : from, ':');

    mount->source = colon ? text_from(c, text, (size_t)(colon - text)) : text;
    mount->path = colon ? colon + 1 : NULL;
}

static bool add_mount(struct ctx *c, const struct tree *at, const char *key, struct dstack_mount mount,
                      struct dstack_task *task)
{
    struct dstack_mount **tail = &task->mounts;
    int count = 0;

    if (!is_plain(mount.source) || !is_plain(mount.path))
        return tree_fail(c, at, "each of %s needs what it comes from and where it goes, each on one line.", key);
    if (strpbrk(mount.path, ":,") || (*mount.path == '~' && mount.path[1] && mount.path[1] != '/'))
        return tree_fail(c, at, "%.60s cannot be a path in the job: it has a colon, a comma or another user's ~.",
                         mount.path);
    for (; *tail; tail = &(*tail)->next)
        count++;
    mount.line = at->line;
    *tail = memcpy(NEW(c, struct dstack_mount, 1), &mount, sizeof mount);
    return count < MAX_MOUNTS || tree_fail(c, at, "files and volumes may list at most %d together.", MAX_MOUNTS);
}

bool dstack_read_files(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (value->kind != TREE_LIST)
        return tree_fail(c, value, "files must be a list, such as [train.py, configs:conf].");
    for (const struct tree *item = value->first; item; item = item->next) {
        struct dstack_mount mount = {LOCAL_FILES, .source = text_of(item, "local_path"), .path = text_of(item, "path")};

        if (item->kind == TREE_TEXT)
            split_shorthand(c, item->text, &mount);
        mount.path = mount.path ? mount.path : mount.source;
        if (!tree_has_only(c, item, "an entry of files", "local_path path")
            || !add_mount(c, item, "files", mount, task))
            return false;
    }
    return true;
}

static bool check_revision(struct ctx *c, const struct tree *at, const struct dstack_mount *mount,
                           struct dstack_task *task)
{
    if (*mount->branch && (!is_plain(mount->branch) || *mount->branch == '-'))
        return tree_fail(c, at, "branch must be the name of a branch.");
    if (*mount->hash && !text_only(mount->hash, DIGITS "abcdefABCDEF", 64))
        return tree_fail(c, at, "hash must be the hexadecimal digits of a commit.");
    if (mount->kind == LOCAL_REPO && (*mount->branch || *mount->hash))
        dstack_warn(c, task, at, "branch and hash are ignored: a local repo is sent as its files are now.");
    return true;
}

bool dstack_read_repos(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    const struct tree *item = value->first;

    if (value->kind != TREE_LIST || (item && item->next))
        return tree_fail(c, value, "repos must be a list of one local path or URL.");
    if (!item)
        return true;
    if (!tree_has_only(c, item, "a repo", "local_path url branch hash path if_exists"))
        return false;
    if (item->kind == TREE_MAP && !tree_get(item, "url") == !tree_get(item, "local_path"))
        return tree_fail(c, item, "a repo needs either local_path or url.");
    if (tree_get(item, "if_exists") && !text_has_word("error skip", text_of(item, "if_exists")))
        return tree_fail(c, item, "if_exists must be error or skip.");

    bool is_remote = tree_get(item, "url") || is_url(item->text);
    struct dstack_mount mount = {
        is_remote ? REMOTE_REPO : LOCAL_REPO, .source = text_of(item, is_remote ? "url" : "local_path"),
        .path = text_of(item, "path"), .branch = text_of(item, "branch"), .hash = text_of(item, "hash")};
    if (item->kind == TREE_TEXT)
        split_shorthand(c, item->text, &mount);
    mount.path = text_is_empty(mount.path) ? "." : mount.path;

    const char *host = is_remote && text_starts(mount.source, "http") ? strstr(mount.source, "://") : NULL;
    if (host && memchr(host, '@', 3 + strcspn(host + 3, "/")))
        dstack_warn(c, task, item,
                    "what is before the @ in the repo's URL goes in the script, which Slurm stores. "
                    "Keep a password in git's own credentials on the cluster.");
    return check_revision(c, item, &mount, task) && add_mount(c, item, "repos", mount, task);
}

static bool read_volume(struct ctx *c, const struct tree *item, struct dstack_task *task)
{
    const struct tree *name = tree_get(item, "name");
    struct dstack_mount mount = {.source = name ? name->text : text_of(item, "instance_path"),
                                 .path = text_of(item, "path"),
                                 .names = j_array(c)};

    if (!tree_has_only(c, item, "a volume", name ? "name path" : "instance_path path optional"))
        return false;
    if (strchr(item->text, ':')) {
        mount.source = text_from(c, item->text, strcspn(item->text, ":"));
        mount.path = strchr(item->text, ':') + 1;
    }
    if (!dstack_is_absolute(mount.path))
        return tree_fail(c, item, "each of volumes must be NAME:/path or /folder:/path, with a full path.");
    mount.kind = !name && dstack_is_absolute(mount.source) ? PATH_VOLUME : NAMED_VOLUME;
    if (mount.kind == PATH_VOLUME && strpbrk(mount.source, ":,"))
        return tree_fail(c, item, "the folder of a volume cannot have a colon or a comma in its path.");
    if (name && name->kind == TREE_LIST) {
        for (const struct tree *each = name->first; each; each = each->next)
            j_push(mount.names, each->text);
        mount.source = j_join(c, mount.names, " or ");
    } else {
        j_push(mount.names, mount.source);
    }
    return add_mount(c, item, "volumes", mount, task);
}

bool dstack_read_volumes(struct ctx *c, const struct tree *value, struct dstack_task *task)
{
    if (value->kind != TREE_LIST)
        return tree_fail(c, value, "volumes must be a list, such as [datasets:/data].");
    for (const struct tree *item = value->first; item; item = item->next)
        if (!read_volume(c, item, task))
            return false;
    return true;
}
