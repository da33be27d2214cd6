/* Lists the cache and the site's plain folders. It opens no model file, so it moves no access time. */
#include "agent/daemon/models/models.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/param.h>

enum { MAX_REF_BYTES = 100, MEASURING_MS = 30000 };

struct usage {
    int64_t bytes, modified_at, used_at;
    int64_t deadline_ms; /* 0: none */
};

static bool was_read(const struct stat *file)
{
    return file->st_atim.tv_sec > file->st_mtim.tv_sec
        || (file->st_atim.tv_sec == file->st_mtim.tv_sec && file->st_atim.tv_nsec > file->st_mtim.tv_nsec);
}

static bool add_file(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    struct usage *usage = state;

    if (S_ISREG(status->st_mode)) {
        usage->bytes += status->st_size;
        usage->modified_at = MAX(usage->modified_at, status->st_mtime);
        usage->used_at = MAX(usage->used_at, was_read(status) ? status->st_atime : 0);
    }
    return !usage->deadline_ms || clock_monotonic_ms() < usage->deadline_ms;
}

/* In a cache that another client filled, a blob may be a link into a cache-wide store. */
static bool add_blob(struct ctx *c, const char *path, const struct stat *status, void *usage)
{
    struct stat target;

    return stat(path, &target) != 0 || add_file(c, path, &target, usage);
}

/* Sets *newest to the commit that came last. */
static bool list_revisions(struct ctx *c, const char *path, json_t *revisions, const char **newest)
{
    time_t newest_time = 0;
    json_t *names, *name;
    struct stat status;
    size_t i;

    if (!tree_names(c, path_join(c, path, "snapshots"), &names))
        return false;
    json_array_foreach (names, i, name) {
        const char *commit = json_string_value(name);

        if (!repo_is_commit(commit))
            continue;
        if (stat(text_format(c, "%s/snapshots/%s", path, commit), &status) != 0) {
            if (path_is_out_of_reach())
                continue;
            return fail_errno(c, E_UNAVAILABLE, "Cannot look at a snapshot in %s", path);
        }
        j_push(revisions, commit);
        if (status.st_mtime >= newest_time) {
            newest_time = status.st_mtime;
            *newest = commit;
        }
    }
    return true;
}

static bool add_repo(struct ctx *c, json_t *entries, const char *folder)
{
    const char *path = path_join(c, models_config.cache, folder), *newest = NULL;
    json_t *revisions = j_array(c), *trees;
    struct bytes ref = bytes_of("");
    struct usage usage = {0};
    struct repo repo;

    if (!repo_of_folder(c, folder, &repo))
        return true;
    if (!list_revisions(c, path, revisions, &newest) || !tree_walk(c, path_join(c, path, "blobs"), add_blob, &usage)
        || !tree_walk(c, path_join(c, path, "snapshots"), add_file, &usage)
        || !tree_names(c, path_join(c, path, "trees"), &trees))
        return false;
    if (!newest)
        return true;
    if (!file_read(c, AT_FDCWD, path_join(c, path, "refs/main"), MAX_REF_BYTES, &ref))
        recover(c);
    const char *head = text_trim(c, ref.data);
    bool has_main = j_includes(revisions, head), has_trees = json_array_size(trees);
    j_push(entries, OBJECT(c, {"folder", J(folder)}, {"type", J(repo.type)}, {"repo", J(repo.name)},
                           {"revision", J(has_main ? head : newest)}, {"revisions", J(revisions)},
                           {"has_main", J(has_main)}, {"has_trees", J(has_trees)}, {"size_bytes", J(usage.bytes)},
                           {"modified_at", J(usage.modified_at)}, {"used_at", J(usage.used_at)}));
    return true;
}

static bool add_repos(struct ctx *c, json_t *entries)
{
    json_t *names, *name;
    size_t i;

    if (!tree_names(c, models_config.cache, &names))
        return false;
    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, add_repo(&step, entries, json_string_value(name))))
            return false;
    }
    return true;
}

/* Only folders that everyone may enter are listed. One that cannot be measured in time has no size. */
static bool add_plain_folders(struct ctx *c, json_t *entries, const char *root, const char *type)
{
    int64_t deadline_ms = clock_monotonic_ms() + MEASURING_MS;
    json_t *names, *each;
    struct stat status;
    size_t i;

    if (!tree_names(c, root, &names))
        return false;
    json_array_foreach (names, i, each) {
        const char *name = json_string_value(each), *path = path_join(c, root, name);
        struct usage usage = {.deadline_ms = deadline_ms};

        if (*name == '.' || text_has_control(name, "") || text_equal(path, models_config.cache)
            || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || !(status.st_mode & S_IXOTH))
            continue;
        if (!tree_walk(c, path_join(c, path, "."), add_file, &usage)) {
            recover(c);
            usage = (struct usage){0};
        }
        j_push(entries,
               OBJECT(c, {"folder", J(path)}, {"type", J(type)}, {"repo", J(name)}, {"size_bytes", J(usage.bytes)},
                      {"modified_at", J(status.st_mtime)}, {"used_at", J(usage.used_at)}));
    }
    return true;
}

/* Whether reading a file moves an access time that is days old. */
static bool records_access_times(struct ctx *c)
{
    const struct timespec long_ago[] = {{.tv_sec = clock_now() - 10 * DAY}, {.tv_sec = clock_now() - 20 * DAY}};
    struct stat status;
    char byte;

    if (!file_make_folder(c, work_path(c, ""), 0700))
        return !recover(c).code;
    int probe = file_own(c, open(work_path(c, "probe"), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    return probe >= 0 && pwrite(probe, "x", 1, 0) == 1 && futimens(probe, long_ago) == 0
        && pread(probe, &byte, 1, 0) == 1 && fstat(probe, &status) == 0 && status.st_atime > long_ago[0].tv_sec;
}

bool cache_scan(struct ctx *c, struct call *call, void *state)
{
    const struct hub_work *work = state;
    json_t *entries = j_array(c);

    if (file_own(c, open(models_config.cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot read the model cache %s", models_config.cache);
    if (work->repo.name ? !add_repo(c, entries, repo_folder(c, work->repo))
                        : !add_repos(c, entries) || !add_plain_folders(c, entries, models_config.model_folder, "model")
                              || !add_plain_folders(c, entries, models_config.dataset_folder, "dataset"))
        return false;
    if (!work->repo.name)
        j_set(call->result, "has_access_times", records_access_times(c));
    j_set(call->result, "path", models_config.cache);
    j_set(call->result, "endpoint", models_config.endpoint);
    j_set(call->result, "free_bytes", cache_free_bytes());
    return call_sink(call).write(c, call, bytes_of(j_dump(c, entries)));
}

struct listing {
    const char *root;
    json_t *paths; /* as keys, from the root */
};

static bool list_file(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    const struct listing *listing = state;
    struct stat target;

    if (!text_equal(path, listing->root) && stat(path, &target) == 0 && S_ISREG(target.st_mode))
        j_set(listing->paths, path + strlen(listing->root) + strlen("/"), YES);
    return true;
}

static bool list_own_blob(struct ctx *c, const char *path, const struct stat *status, void *listing)
{
    return S_ISLNK(status->st_mode) || list_file(c, path, status, listing);
}

bool cache_inventory(struct ctx *c, struct call *call, void *work)
{
    const char *folder = path_join(c, models_config.cache, repo_folder(c, ((struct hub_work *)work)->repo));
    struct listing blobs = {path_join(c, folder, "blobs"), j_object(c)};
    struct listing files = {text_format(c, "%s/snapshots/%s", folder, j_text(call->arguments, "revision")),
                            j_object(c)};

    return tree_walk(c, blobs.root, list_own_blob, &blobs) && tree_walk(c, files.root, list_file, &files)
        && call_sink(call).write(c, call,
                                 bytes_of(j_dump(c, OBJECT(c, {"blobs", J(blobs.paths)}, {"files", J(files.paths)}))));
}
