/* A download is put together and verified out of sight, and enters the cache by renames. */
#include "agent/daemon/models/models.h"

#include "base/file.h"
#include "base/size.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

struct download {
    const struct hub_work *work;
    const json_t *arguments;
    const char *commit;
    const char *stage;         /* a cache that holds only this repository */
    const char *staged, *live; /* the repository's folder there, and in the shared cache */
};

char *download_stage(struct ctx *c, struct repo repo)
{
    return work_path(c, repo_folder(c, repo));
}

/* The client keeps whole files from an earlier try, but never goes on with a part of one. */
static bool drop_part(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    return !text_ends(path, ".incomplete") || tree_remove(c, path);
}

/* Files that another revision has already are not fetched again. One that cannot be linked is. */
static bool link_blob(struct ctx *c, const char *path, const struct stat *status, void *blobs)
{
    if (S_ISREG(status->st_mode) && link(path, path_join(c, blobs, basename(path))) != 0)
        return errno != ENOSPC || fail_errno(c, E_UNAVAILABLE, "Cannot link %s", path);
    return true;
}

/* An earlier try may have been of another commit. The client makes a snapshot again from the blobs. */
static bool prepare_stage(struct ctx *c, const struct download *d)
{
    char *blobs = path_join(c, d->staged, "blobs");

    return file_make_folder(c, work_path(c, ""), 0700) && file_make_folder(c, blobs, 0755)
        && tree_remove(c, path_join(c, d->staged, "snapshots"))
        && tree_walk(c, path_join(c, d->live, "blobs"), link_blob, blobs) && tree_walk(c, blobs, drop_part, NULL);
}

static bool check_space(struct ctx *c, const struct download *d)
{
    int64_t fetched = tree_bytes(c, path_join(c, d->staged, "blobs")) - tree_bytes(c, path_join(c, d->live, "blobs"));
    int64_t needed = j_int(d->arguments, "new_bytes") - (fetched > 0 ? fetched : 0), available = cache_free_bytes();

    return needed <= available
        || fail(c, E_TOO_LARGE, "The disk is too full: the download needs %s, and %s is free.", size_format(c, needed),
                size_format(c, available));
}

static json_t *client_arguments(struct ctx *c, const struct download *d, const char *command)
{
    json_t *words = j_split(c, command, ' ');

    j_push(words, d->work->repo.name);
    j_push(words, text_format(c, "--repo-type=%s", d->work->repo.type));
    j_push(words, text_format(c, "--revision=%s", d->commit));
    j_push(words, text_format(c, "--cache-dir=%s", d->stage));
    return words;
}

static bool fetch_files(struct ctx *c, const struct download *d)
{
    json_t *words = client_arguments(c, d, "download"), *name;
    size_t i;

    json_array_foreach (j_get(d->arguments, "skipped"), i, name)
        j_push(words, text_format(c, "--exclude=%s", or_empty(json_string_value(name))));
    return client_run(c, d->work, words);
}

static bool count_file(struct ctx *c, const char *path, const struct stat *status, void *count)
{
    *(int64_t *)count += !S_ISDIR(status->st_mode);
    return true;
}

static bool forget_read(struct ctx *c, const char *path, const struct stat *status, void *state)
{
    const struct timespec times[] = {status->st_mtim, {.tv_nsec = UTIME_OMIT}};

    return utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) == 0
        || fail_errno(c, E_UNAVAILABLE, "Cannot set the times of %s", path);
}

/* The client checks the files that are there, and this that all are. Its reads must not count as use. */
static bool verify(struct ctx *c, const struct download *d)
{
    int64_t count = 0, expected = j_int(d->arguments, "file_count");
    bool is_sound = client_run(c, d->work, client_arguments(c, d, "cache verify"));

    return tree_walk(c, path_join(c, d->staged, "blobs"), forget_read, NULL) && is_sound
        && tree_walk(c, text_format(c, "%s/snapshots/%s", d->staged, d->commit), count_file, &count)
        && (count == expected || fail(c, E_UNAVAILABLE, "%" PRId64 " of %" PRId64 " files came.", count, expected));
}

/* A file with a second link is in the shared cache already, and keeps its readers. */
static bool set_mode(struct ctx *c, const char *path, const struct stat *status, void *file_mode)
{
    bool is_folder = S_ISDIR(status->st_mode);

    return S_ISLNK(status->st_mode) || (!is_folder && status->st_nlink > 1)
        || chmod(path, is_folder ? 0755 : *(mode_t *)file_mode) == 0
        || fail_errno(c, E_UNAVAILABLE, "Cannot set the mode of %s", path);
}

static bool note_blob(struct ctx *c, const char *path, const struct stat *status, void *used)
{
    char target[PATH_MAX] = {0};

    if (!S_ISLNK(status->st_mode))
        return true;
    if (readlink(path, target, sizeof target - 1) < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot follow %s", path);
    j_set(used, basename(target), YES);
    return true;
}

static bool drop_if_unused(struct ctx *c, const char *path, const struct stat *status, void *used)
{
    return S_ISDIR(status->st_mode) || json_object_get(used, basename(path)) || tree_remove(c, path);
}

static bool drop_unused_blobs(struct ctx *c, const struct download *d)
{
    json_t *used = j_object(c);

    return tree_walk(c, path_join(c, d->staged, "snapshots"), note_blob, used)
        && tree_walk(c, path_join(c, d->staged, "blobs"), drop_if_unused, used);
}

/* Moves in whatever the shared cache lacks: a folder that is new there goes whole, by one rename. */
static bool merge(struct ctx *c, const char *source, const char *target)
{
    json_t *names, *each;
    struct stat status;
    size_t i;

    if (lstat(target, &status) != 0)
        return rename(source, target) == 0 || fail_errno(c, E_UNAVAILABLE, "Cannot put %s in place", target);
    if (!tree_names(c, source, &names))
        return false;
    json_array_foreach (names, i, each) {
        const char *name = json_string_value(each);

        if (!merge(c, path_join(c, source, name), path_join(c, target, name)))
            return false;
    }
    return true;
}

static bool add_revision(struct ctx *c, const struct download *d)
{
    return merge(c, path_join(c, d->staged, "blobs"), path_join(c, d->live, "blobs"))
        && merge(c, path_join(c, d->staged, "snapshots"), path_join(c, d->live, "snapshots"));
}

/* The client writes no ref for a commit, and reads none that ends in a newline. */
static bool point_main(struct ctx *c, const struct download *d)
{
    const char *refs = path_join(c, d->live, "refs");

    return file_make_folder(c, refs, 0755)
        && file_write_whole(c, file_own(c, open(refs, O_RDONLY | O_DIRECTORY | O_CLOEXEC)), "main", bytes_of(d->commit),
                            0644);
}

/* The client's list of the commit's files stays behind: with it, clients refuse a snapshot that skips any. */
static bool publish(struct ctx *c, const struct download *d)
{
    mode_t mode = j_bool(d->arguments, "is_restricted") ? 0600 : 0644;

    return tree_remove(c, path_join(c, d->staged, "trees")) && drop_unused_blobs(c, d)
        && tree_walk(c, d->staged, set_mode, &mode)
        && (syncfs(file_own(c, open(d->staged, O_RDONLY | O_CLOEXEC))) == 0
            || fail_errno(c, E_UNAVAILABLE, "Cannot save the download"))
        && (rename(d->staged, d->live) == 0 || add_revision(c, d))
        && (!j_bool(d->arguments, "is_main") || point_main(c, d)) && tree_remove(c, d->stage);
}

static bool mentions(const char *message, const char *words)
{
    return strcasestr(message, words) != NULL;
}

/* The client's errors are plain text. This sorts them into those that may pass and those that need an admin. */
static bool explain_failure(struct ctx *c, const struct download *d)
{
    if (c->error.code != E_UNAVAILABLE)
        return false;
    const char *said = recover(c).message;

    if (mentions(said, "No space left") || mentions(said, "quota exceeded"))
        return tree_remove(c, d->stage) && fail(c, E_TOO_LARGE, "The disk filled up during the download.");
    if (mentions(said, "Verification failed"))
        return tree_remove(c, d->stage) && fail(c, E_UNAVAILABLE, "A file came damaged, and was thrown away.");
    if (mentions(said, "Too Many Requests"))
        return fail(c, E_UNAVAILABLE, "The Hub is rate-limiting this site.");
    if (mentions(said, "Invalid credentials"))
        return fail(c, E_FORBIDDEN, REFUSED_TOKEN, models_config.token_file);
    if (mentions(said, "gated repo") || mentions(said, "requires approval"))
        return fail(c, E_FORBIDDEN,
                    "The repository is gated, and the site's Hub account has not been let in. Accept its terms on "
                    "the Hub with that account, then retry.");
    if (mentions(said, "not found"))
        return fail(c, E_NOT_FOUND, "The Hub no longer has it: %s", said);
    return fail(c, E_UNAVAILABLE, "The download was cut off: %s", said);
}

bool download_run(struct ctx *c, const struct hub_work *work, const json_t *arguments)
{
    const char *folder = repo_folder(c, work->repo), *stage = download_stage(c, work->repo);
    const struct download d = {
        work,
        arguments,
        j_text(arguments, "revision"),
        stage,
        path_join(c, stage, folder),
        path_join(c, models_config.cache, folder),
    };

    return (prepare_stage(c, &d) && check_space(c, &d) && fetch_files(c, &d) && verify(c, &d) && publish(c, &d))
        || explain_failure(c, &d);
}
