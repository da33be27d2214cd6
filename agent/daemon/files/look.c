/* The verb that describes a path, and lists a page of a folder. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/tree.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "agent/file_name.h"
#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/param.h>

enum { MAX_NAME_BYTES = 64 << 20, BYTES_PER_NAME = 32, MAX_PAGE = 1000 };

struct item {
    const char *name, *folded;
    bool is_folder;
    int64_t key; /* what it is sorted by, before its name */
};

struct listing {
    ITEMS(struct item);
    int folder;
    int64_t hidden_count;
};

static const char *type_of(mode_t mode)
{
    return S_ISDIR(mode) ? "folder" : S_ISREG(mode) ? "file" : S_ISLNK(mode) ? "link" : "other";
}

/* A folder may be a mount that hangs, so its server is not asked. What has just gone reads as nothing. */
static struct statx look_at(int folder, const char *name, bool is_folder)
{
    struct statx status = {0};

    statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (is_folder ? AT_STATX_DONT_SYNC : 0),
          STATX_TYPE | STATX_SIZE | STATX_MTIME, &status);
    return status;
}

/* A file is looked at only if the order needs that, since that is what makes a large folder slow. */
static struct item item_of(struct ctx *c, int folder, const struct dirent *each, const char *sort)
{
    struct item item = {text_copy(c, each->d_name), text_lower(c, each->d_name), each->d_type == DT_DIR};

    if (each->d_type == DT_UNKNOWN)
        item.is_folder = S_ISDIR(look_at(folder, item.name, true).stx_mode);
    if (text_equal(sort, "modified"))
        item.key = look_at(folder, item.name, item.is_folder).stx_mtime.tv_sec;
    else if (text_equal(sort, "size") && !item.is_folder)
        item.key = (int64_t)look_at(folder, item.name, false).stx_size;
    return item;
}

/* The part of a copy that was killed, or of an upload whose folder was renamed, is known to nothing else. */
static bool clear_if_stray(struct ctx *c, struct call *call, int folder, const char *name)
{
    struct entry part;
    bool is_cleared = entry_at(c, &(struct place){name, name, folder}, &part) && part.status.st_uid == geteuid()
                   && part.status.st_ctime < j_int(call->arguments, "stray_before") && entry_delete(c, &part, call);

    recover(c);
    return is_cleared;
}

static bool read_names(struct ctx *c, struct call *call, const char *path, struct listing *listing)
{
    const char *filter = or_empty(j_text(call->arguments, "filter")), *sort = j_text(call->arguments, "sort");
    bool hides_dotfiles = j_bool(call->arguments, "hides_dotfiles");
    struct buffer items = buffer_new(c);
    size_t name_bytes = 0;
    DIR *names = fdopendir(listing->folder);

    for (const struct dirent *each; names && (errno = 0, each = readdir(names));) {
        const char *name = each->d_name;
        if (!detached_pulse(c, call))
            return false;
        if (text_starts(name, PART_PREFIX) && clear_if_stray(c, call, listing->folder, name))
            continue;
        if (text_equal(name, ".") || text_equal(name, "..")
            || (*filter && !text_contains_folded(file_name_encode(c, name), filter)))
            continue;
        if (*name == '.' && hides_dotfiles) {
            listing->hidden_count++;
            continue;
        }
        listing->count++;
        if ((name_bytes += strlen(name) + BYTES_PER_NAME) > MAX_NAME_BYTES)
            return fail(c, E_CONFLICT, "This folder holds too many names to list. Give a filter.");
        struct item item = item_of(c, listing->folder, each, sort);
        buffer_add_bytes(&items, &item, sizeof item);
    }
    if (!names || errno)
        return fail_on(c, "read", path);
    listing->items = memcpy(NEW(c, struct item, listing->count + 1), items.data, items.size);
    return true;
}

/* Folders come first, and step-9 before step-10. */
static int compare(const void *first, const void *second, void *is_descending)
{
    const struct item *a = first, *b = second;
    int order = (a->key > b->key) - (a->key < b->key);

    if (a->is_folder != b->is_folder)
        return b->is_folder - a->is_folder;
    order = order ? order : strverscmp(a->folded, b->folded);
    order = order ? order : strcmp(a->name, b->name);
    return *(bool *)is_descending ? -order : order;
}

static json_t *describe(struct ctx *c, int folder, const struct item *item)
{
    struct statx status = look_at(folder, item->name, item->is_folder);
    char target[PATH_MAX] = "";

    if (S_ISLNK(status.stx_mode) && readlinkat(folder, item->name, target, sizeof target - 1) < 0)
        *target = '\0';
    return OBJECT(c, {"name", J(file_name_encode(c, item->name))},
                  {"type", J(item->is_folder ? "folder" : type_of(status.stx_mode))},
                  {"size_bytes", J(S_ISREG(status.stx_mode) ? (int64_t)status.stx_size : 0)},
                  {"modified_at", J(clock_rfc3339(c, status.stx_mtime.tv_sec))},
                  {"target", J(*target ? file_name_encode(c, target) : NULL)});
}

static bool list(struct ctx *c, struct call *call, const struct found *found)
{
    size_t offset = (size_t)j_int(call->arguments, "offset"), limit = (size_t)j_int(call->arguments, "limit");
    bool is_descending = j_bool(call->arguments, "is_descending");
    struct listing listing = {0};
    json_t *page = j_array(c);

    if (!open_found(c, found, S_IFDIR, &listing.folder) || !read_names(c, call, found->path, &listing))
        return false;
    qsort_r(listing.items, listing.count, sizeof *listing.items, compare, &is_descending);
    for (size_t i = offset; i < listing.count && i - offset < MIN(limit, MAX_PAGE); i++) {
        if (!detached_pulse(c, call))
            return false;
        j_push(page, describe(c, listing.folder, &listing.items[i]));
    }
    j_set(call->result, "count", listing.count);
    j_set(call->result, "hidden_count", listing.hidden_count);
    return detached_send(c, call, bytes_of(j_dump(c, page)));
}

static bool look(struct ctx *c, struct call *call)
{
    struct found found;
    const char *path;

    if (!call_path(c, call, "path", &path) || !find_path(c, path, &found))
        return false;
    json_object_update(call->result,
                       OBJECT(c, {"type", J(type_of(found.status.st_mode))},
                              {"size_bytes", J(S_ISREG(found.status.st_mode) ? found.status.st_size : 0)},
                              {"modified_at", J(clock_rfc3339(c, found.status.st_mtime))},
                              {"version", J(version_of(c, &found.status))}, {"can_write", J(may_write(c, found.fd))},
                              {"roots", J(j_split(c, config.readable_roots, ' '))}));
    return !S_ISDIR(found.status.st_mode) || !j_int(call->arguments, "limit") || list(c, call, &found);
}

bool verb_files_look(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, look);
}
