/* The verbs that list and remove the snapshots of `gate submit --sync`: PATH/NAME-HASH/TIME-RANDOM.
 *
 * A snapshot's marker lists the files that were synced, and is written after them. Any other file is a result, and so
 * is one of those that has changed since. Without a marker that can be read, all of it is. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/tree.h"
#include "agent/daemon/verbs.h"
#include "agent/file_name.h"

#include <errno.h>
#include <fnmatch.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#define MARKER ".gate-snapshot.json"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define PROJECT_PATTERN "*-" HEX4 HEX4
#define SNAPSHOT_PATTERN "2[0-9][0-9][0-9][01][0-9][0-3][0-9]-[0-2][0-9][0-5][0-9][0-6][0-9]-" HEX4

enum { MAX_MARKER_BYTES = 64 << 20, MOST_LISTED = 100, RESULTS_NAMED = 3, READ_STEP_BYTES = 64 << 10 };

struct snapshot {
    struct call *call;
    struct entry top;
    json_t *synced; /* NULL without a marker */
    struct timespec made;
    bool checks_content;
    int64_t files, bytes, result_files, result_bytes;
    json_t *result_names;
};

static bool is_folder_like(const struct entry *entry, const char *pattern)
{
    return S_ISDIR(entry->status.st_mode) && fnmatch(pattern, entry->name, 0) == 0;
}

static bool find_inside(struct ctx *c, const struct entry *folder, const char *name, struct entry *entry)
{
    struct place place = {CONCAT(c, folder->path, "/", name), name};

    return entry_open(c, folder, &place.folder) && entry_at(c, &place, entry);
}

static bool find_root(struct ctx *c, struct call *call, struct entry *root)
{
    struct found found;
    const char *path;

    if (!call_path(c, call, "path", &path) || !find_path(c, path, &found))
        return false;
    *root = (struct entry){found.fd, ".", path, found.status};
    return (S_ISDIR(found.status.st_mode) || fail(c, E_NOT_FOUND, "There are no snapshots."))
        && detached_settle_in(c, call);
}

static void read_marker(struct ctx *c, struct snapshot *snapshot)
{
    struct entry marker;
    struct bytes text;
    json_t *synced;
    int fd;

    snapshot->made = snapshot->top.status.st_mtim;
    if (find_inside(c, &snapshot->top, MARKER, &marker) && entry_open(c, &marker, &fd)
        && file_read_fd(c, fd, MAX_MARKER_BYTES, &text) && j_parse(c, text, &synced) && json_is_object(synced)) {
        snapshot->synced = synced;
        snapshot->made = marker.status.st_mtim;
    }
    recover(c);
}

/* `id` is "NAME-HASH/TIME-RANDOM". Neither part may be a link. */
static bool find_snapshot(struct ctx *c, const struct entry *root, const char *id, struct snapshot *snapshot)
{
    char **names = text_split(c, id, '/');
    struct entry project;

    if (names[1] && !names[2] && fnmatch(PROJECT_PATTERN, names[0], 0) == 0 && find_inside(c, root, names[0], &project)
        && S_ISDIR(project.status.st_mode) && find_inside(c, &project, names[1], &snapshot->top)
        && is_folder_like(&snapshot->top, SNAPSHOT_PATTERN)) {
        read_marker(c, snapshot);
        return true;
    }
    return (!c->error.code || recover_from(c, E_NOT_FOUND))
        && fail(c, E_NOT_FOUND, "You have no snapshot %s.", file_name_for_page(c, file_name_encode(c, id)));
}

static const char *path_inside(const struct snapshot *snapshot, const struct entry *entry)
{
    return entry->path + strlen(snapshot->top.path) + 1;
}

/* False too if it cannot be read. */
static bool has_digest(struct ctx *c, struct call *call, const struct entry *entry, const char *digest)
{
    unsigned char *data = NEW(c, unsigned char, READ_STEP_BYTES), hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state state;
    ssize_t size = -1;
    int fd;

    crypto_hash_sha256_init(&state);
    if (entry_open(c, entry, &fd))
        while ((size = read(fd, data, READ_STEP_BYTES)) > 0 && detached_pulse(c, call))
            crypto_hash_sha256_update(&state, data, (size_t)size);
    recover(c);
    crypto_hash_sha256_final(&state, hash);
    return size == 0 && text_starts(digest, text_hex(c, (struct bytes){(char *)hash, sizeof hash}));
}

/* Times are enough for a list, but not for deleting: the marker may have been touched or copied, and a node's clock may
 * be behind. Python's bytecode is made again when it is missing. */
static bool is_result(struct ctx *c, const struct snapshot *snapshot, const struct entry *entry)
{
    const struct timespec changed = entry->status.st_ctim, made = snapshot->made;
    const char *path = path_inside(snapshot, entry);

    if (!snapshot->synced || !S_ISREG(entry->status.st_mode))
        return true;
    if (text_equal(path, MARKER) || fnmatch("*/__pycache__/*.pyc", entry->path, 0) == 0)
        return false;
    const char *digest = j_key_text(snapshot->synced, path);
    return !digest || changed.tv_sec > made.tv_sec || (changed.tv_sec == made.tv_sec && changed.tv_nsec > made.tv_nsec)
        || (snapshot->checks_content && !has_digest(c, snapshot->call, entry, digest));
}

static bool count_entry(struct ctx *c, const struct entry *entry, void *state)
{
    struct snapshot *snapshot = state;
    int64_t size = S_ISREG(entry->status.st_mode) ? entry->status.st_size : 0;

    if (!detached_pulse(c, snapshot->call))
        return false;
    if (S_ISDIR(entry->status.st_mode))
        return entry_each(c, entry, count_entry, snapshot);
    if (snapshot->synced && text_equal(path_inside(snapshot, entry), MARKER))
        return true;

    snapshot->files++;
    snapshot->bytes += size;
    if (is_result(c, snapshot, entry)) {
        snapshot->result_bytes += size;
        if (snapshot->result_files++ < RESULTS_NAMED)
            j_push(snapshot->result_names, file_name_for_page(c, file_name_encode(c, path_inside(snapshot, entry))));
    }
    return true;
}

static bool measure(struct ctx *c, struct snapshot *snapshot)
{
    snapshot->result_names = j_array(c);
    return entry_each(c, &snapshot->top, count_entry, snapshot);
}

static bool note_snapshot(struct ctx *c, const struct entry *entry, void *ids)
{
    const char *project = strrchr(file_parent(c, entry->path), '/') + 1;

    if (is_folder_like(entry, SNAPSHOT_PATTERN))
        j_push((json_t *)ids, file_name_for_page(c, file_name_encode(c, CONCAT(c, project, "/", entry->name))));
    return true;
}

static bool note_project(struct ctx *c, const struct entry *entry, void *ids)
{
    return !is_folder_like(entry, PROJECT_PATTERN) || entry_each(c, entry, note_snapshot, ids)
        || recover_from(c, E_FORBIDDEN);
}

static int newest_first(const void *a, const void *b)
{
    const char *one = *(const char *const *)a, *other = *(const char *const *)b;
    int order = strcmp(strrchr(other, '/'), strrchr(one, '/'));

    return order ? order : strcmp(one, other);
}

/* One that cannot be read to its end is listed all the same, with the reason. */
static bool describe(struct ctx *c, struct call *call, const struct entry *root, const char *id, json_t *items)
{
    struct snapshot snapshot = {call};

    if (!find_snapshot(c, root, file_name_decode(c, id), &snapshot))
        return recover_from(c, E_NOT_FOUND) || recover_from(c, E_FORBIDDEN);

    const char *problem = measure(c, &snapshot) ? NULL : recover(c).message;
    j_push(items, OBJECT(c, {"id", J(id)}, {"made", J((int64_t)snapshot.made.tv_sec)}, {"files", J(snapshot.files)},
                         {"size_bytes", J(snapshot.bytes)}, {"result_files", J(snapshot.result_files)},
                         {"result_bytes", J(snapshot.result_bytes)}, {"result_names", J(snapshot.result_names)},
                         {"has_marker", J((bool)snapshot.synced)}, {"problem", J(problem)}));
    return detached_pulse(c, call);
}

static bool list(struct ctx *c, struct call *call)
{
    size_t first = (size_t)MAX(j_int(call->arguments, "offset"), 0);
    size_t most = (size_t)MIN(MAX(j_int(call->arguments, "count"), 0), MOST_LISTED);
    json_t *found = j_array(c), *items = j_array(c);
    struct entry root;

    j_set(call->result, "items", items);
    if (!find_root(c, call, &root))
        return recover_from(c, E_NOT_FOUND);
    if (!entry_each(c, &root, note_project, found))
        return false;

    size_t total = json_array_size(found);
    const char **ids = NEW(c, const char *, total + 1);
    for (size_t i = 0; i < total; i++)
        ids[i] = json_string_value(json_array_get(found, i));
    qsort((void *)ids, total, sizeof *ids, newest_first);
    j_set(call->result, "total", (int64_t)total);

    for (size_t i = first; i < total && json_array_size(items) < most; i++) {
        struct ctx step = ctx_child(c);
        if (!ctx_return(c, &step, describe(&step, call, &root, ids[i], items)))
            return false;
    }
    return true;
}

bool verb_snapshots_list(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, list);
}

/* Each file is judged as it is deleted, so a result that appears meanwhile stays, with the folders above it. */
static bool delete_code(struct ctx *c, const struct entry *entry, void *state)
{
    struct snapshot *snapshot = state;
    bool is_folder = S_ISDIR(entry->status.st_mode);

    if (!detached_pulse(c, snapshot->call) || (is_folder && !entry_each(c, entry, delete_code, snapshot)))
        return false;
    if (!is_folder && (is_result(c, snapshot, entry) || text_equal(path_inside(snapshot, entry), MARKER)))
        return true;
    return unlinkat(entry->folder, entry->name, is_folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT
        || errno == ENOTEMPTY || errno == EEXIST || fail_on(c, "delete", entry->path);
}

static bool delete_unless_kept(struct ctx *c, struct snapshot *snapshot, bool *is_gone)
{
    struct entry marker;

    *is_gone = false;
    if (!snapshot->synced && snapshot->result_files)
        return true;
    if (!entry_each(c, &snapshot->top, delete_code, snapshot))
        return false;
    if (snapshot->result_files)
        return true;
    if (snapshot->synced && !(find_inside(c, &snapshot->top, MARKER, &marker) && entry_delete(c, &marker, NULL)))
        return false;
    *is_gone = unlinkat(snapshot->top.folder, snapshot->top.name, AT_REMOVEDIR) == 0;
    return true;
}

/* `results` is "keep" or "delete". Anything else refuses a snapshot that holds some. */
static bool remove_snapshot(struct ctx *c, struct call *call)
{
    const char *id = or_empty(j_text(call->arguments, "id")), *results = j_text(call->arguments, "results");
    bool deletes_results = text_equal(results, "delete"), is_gone = true;
    struct snapshot snapshot = {call, .checks_content = !deletes_results};
    struct entry root;

    if (!find_root(c, call, &root) || !find_snapshot(c, &root, file_name_decode(c, id), &snapshot)
        || !measure(c, &snapshot))
        return false;
    if (snapshot.result_files && !deletes_results && !text_equal(results, "keep"))
        return fail(c, E_CONFLICT, "%s holds results, such as %s. Set results to keep or delete.", id,
                    json_string_value(json_array_get(snapshot.result_names, 0)));

    j_set(call->result, "made", (int64_t)snapshot.made.tv_sec);
    if (j_bool(call->arguments, "only_checks"))
        return true;
    if (!(deletes_results ? entry_delete(c, &snapshot.top, call) : delete_unless_kept(c, &snapshot, &is_gone)))
        return false;
    j_set(call->result, "is_gone", is_gone);
    j_set(call->result, "freed_bytes", snapshot.bytes - (deletes_results ? 0 : snapshot.result_bytes));
    return true;
}

bool verb_snapshots_remove(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, remove_snapshot);
}
