/* Setting and reading limits, and taking on directories that root has listed. */
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/sharing.h"
#include "agent/daemon/storage/work.h"
#include "base/file.h"
#include "base/names.h"

#include <dirent.h>
#include <sys/statvfs.h>

#define LARGEST_LIMIT (INT64_MAX / 2)
#define CLOSED_LIMIT_BYTES (1 << 20)

static bool read_amount(struct ctx *c, const struct call *call, const char *key, int64_t *amount)
{
    *amount = j_int(call->arguments, key);
    return (json_is_integer(j_get(call->arguments, key)) && *amount >= 0 && *amount <= LARGEST_LIMIT)
        || refuse(c, "%s must be a whole number, 0 or more.", key);
}

/* A folder that cannot be made read-only is left no room, for the sake of processes that are already inside. */
static bool lower_if_closed(struct ctx *c, const struct space *space, struct quota_amount *limit)
{
    int64_t is_closed;

    if (space->volume != &folders || folders.quota.backend->set_read_only)
        return true;
    if (!record_read(c, CLOSED_FOLDERS, space->dir.name, &is_closed))
        return false;
    if (is_closed)
        *limit = (struct quota_amount){CLOSED_LIMIT_BYTES, 1};
    return true;
}

bool limit_set(struct ctx *c, struct call *call, void *state)
{
    struct space *space = state;
    struct quota_amount limit;

    return read_amount(c, call, "bytes", &limit.bytes) && read_amount(c, call, "files", &limit.files)
        && space_check_is_managed(c, space) && space_check_is_directory(c, space) && lower_if_closed(c, space, &limit)
        && quota_set(c, &space->volume->quota, &space->dir, limit);
}

/* Gives each managed directory's project, by its name. */
struct spaces {
    ITEMS(struct space);
};

static bool list_managed(struct ctx *c, const struct volume *volume, struct spaces *spaces)
{
    json_t *names = record_names(c, volume->holds), *name;
    size_t i;

    *spaces = (struct spaces){NEW(c, struct space, json_array_size(names) + 1)};
    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);
        struct space space;
        bool is_found = space_named(&step, volume == &folders ? &folders : &homes, json_string_value(name), &space);

        if (is_found && space.dir.project && space.volume == volume)
            spaces->items[spaces->count++] = (struct space){volume,
                                                            json_string_value(name),
                                                            text_copy(c, space.path),
                                                            {text_copy(c, space.dir.name), space.dir.project}};
        /* A home on a volume that has left the config is on none of the others. */
        if (!ctx_return(c, &step, is_found || (!space.volume && recover_from(&step, E_FORBIDDEN))))
            return false;
    }
    return true;
}

static bool add_if_present(struct ctx *c, const struct volume *volume, const char *name, const char *directory,
                           struct spaces *spaces)
{
    const char *path = quota_path(c, &volume->quota, directory);
    struct stat status;

    if (!name_is_usable(directory) || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    spaces->items[spaces->count++] = (struct space){volume, name, path, {directory}};
    return true;
}

/* On scratch, those that are called after a user. Among projects, after an account or else its Unix group. */
static bool list_present(struct ctx *c, const struct volume *volume, struct spaces *spaces)
{
    bool is_scratch = text_equal(volume->holds, "scratch");
    json_t *names = record_names(c, is_scratch ? "users" : "groups"), *each;
    size_t i;

    if (!is_scratch)
        json_array_extend(names, record_names(c, ADOPTED_ACCOUNTS));
    *spaces = (struct spaces){NEW(c, struct space, json_array_size(names) + 1)};
    json_array_foreach (names, i, each) {
        const char *name = json_string_value(each), *unix_group = NULL;
        struct ctx step = ctx_child(c);

        bool ok = volume_pulse(&step) && (is_scratch || unix_group_name(&step, name, &unix_group));
        if (ok && !add_if_present(c, volume, name, name, spaces) && unix_group)
            add_if_present(c, volume, name, text_copy(c, unix_group), spaces);
        if (!ctx_return(c, &step, ok))
            return false;
    }
    return true;
}

static json_t *describe_space(struct ctx *c, const struct space *space)
{
    const struct quota_dir *dir = &space->dir;

    return OBJECT(c, {"name", J(space->name)}, {"path", J(space->path)}, {"is_read", J(dir->is_read)},
                  {"used_bytes", J(dir->used.bytes)}, {"used_files", J(dir->used.files)},
                  {"limit_bytes", J(dir->limit.bytes)}, {"limit_files", J(dir->limit.files)});
}

static bool describe_volume(struct ctx *c, const struct quota_volume *volume, json_t *result)
{
    struct statvfs status;

    if (statvfs(volume->root, &status) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot look at %s", volume->root);
    j_set(result, "root", volume->root);
    j_set(result, "backend", volume->backend->name);
    j_set(result, "is_enforced", (bool)volume->backend->set);
    j_set(result, "limits_files", volume->backend->limits_files);
    j_set(result, "granule_bytes", volume->backend->granule_bytes);
    j_set(result, "file_system", text_format(c, "%lx", status.f_fsid));
    j_set(result, "total_bytes", (int64_t)(status.f_blocks * status.f_frsize));
    j_set(result, "free_bytes", (int64_t)(status.f_bavail * status.f_frsize));
    return true;
}

/* The list would not fit in a result, so it is sent as data. Scratch and projects are too large to be walked, so
 * without quotas they are not counted. */
bool usage_read(struct ctx *c, struct call *call, void *state)
{
    const struct volume *volume = state;
    bool is_managed = text_has_word("homes folders", volume->holds);
    struct sink client = call_sink(call);
    json_t *readings = j_array(c);
    struct spaces spaces;

    j_set(call->result, "sharing", volume == &folders ? sharing_of_new_folders() : BY_ACL);
    if (!describe_volume(c, &volume->quota, call->result)
        || !(is_managed ? list_managed : list_present)(c, volume, &spaces))
        return false;

    struct quota_dir *dirs = NEW(c, struct quota_dir, spaces.count + 1);
    for (size_t i = 0; i < spaces.count; i++)
        dirs[i] = spaces.items[i].dir;
    if ((is_managed || volume->quota.backend->set)
        && !(is_managed ? quota_read : quota_read_as_found)(c, &volume->quota, dirs, spaces.count))
        return false;
    for (size_t i = 0; i < spaces.count; i++) {
        spaces.items[i].dir = dirs[i];
        if (dirs[i].is_read || !is_managed)
            j_push(readings, describe_space(c, &spaces.items[i]));
    }
    return client.write(c, client.state, bytes_of(j_dump(c, readings)));
}

/* The state folder is root's alone, so a path in this file is root's word and not the portal's. */
static const char *list_path(struct ctx *c)
{
    return text_format(c, "%s/adopt", config.state_folder);
}

static bool read_list(struct ctx *c, const struct space *space, bool *is_listed, struct buffer *others)
{
    struct bytes paths = bytes_of("");

    if (!file_read(c, AT_FDCWD, list_path(c), 1 << 24, &paths) && !recover_from(c, E_NOT_FOUND))
        return false;
    for (char **line = text_split(c, paths.data, '\n'); *line; line++) {
        if (text_equal(text_trim(c, *line), space->path))
            *is_listed = true;
        else if (**line)
            buffer_format(others, "%s\n", *line);
    }
    return true;
}

static bool check_is_listed(struct ctx *c, const struct space *space)
{
    struct buffer others = buffer_new(c);
    bool is_listed = false;

    return read_list(c, space, &is_listed, &others)
        && (is_listed
            || refuse(c, "root has not told it to adopt %s. As root, add that path as a line to %s.", space->path,
                      list_path(c)));
}

/* Root's word is good for one directory, not for whatever has that name later. */
static bool strike_off(struct ctx *c, const struct space *space)
{
    struct buffer others = buffer_new(c);
    bool is_listed = false;
    int state;

    return record_lock(c, "adopt") && read_list(c, space, &is_listed, &others)
        && (!is_listed
            || (open_root_folder(c, config.state_folder, &state)
                && file_write_whole(c, state, "adopt", buffer_bytes(&others), 0600)));
}

bool space_offer(struct ctx *c, const struct space *space)
{
    struct buffer paths = buffer_new(c);
    int state;

    if (!record_lock(c, "adopt") || !read_list(c, space, &(bool){false}, &paths))
        return false;
    buffer_format(&paths, "%s\n", space->path);
    return open_root_folder(c, config.state_folder, &state)
        && file_write_whole(c, state, "adopt", buffer_bytes(&paths), 0600);
}

/* Two directories in one project would share one limit. Each file system has numbers of its own. */
static bool check_project_is_free(struct ctx *c, const struct space *space)
{
    for (const struct volume *volume = &homes; volume; volume = volume->next) {
        struct stat theirs, ours;
        struct spaces spaces;

        if (!text_has_word("homes folders", volume->holds) || !*volume->quota.root)
            continue;
        if (!list_managed(c, volume, &spaces))
            return false;
        EACH (other, spaces) {
            if (text_equal(other->path, space->path) && !text_equal(other->name, space->name))
                return refuse(c, "%s is already the home of %s.", space->path, other->name);
            if (other->dir.project != space->dir.project || text_equal(other->path, space->path))
                continue;
            if (stat(volume->quota.root, &theirs) != 0 || stat(space->volume->quota.root, &ours) != 0
                || theirs.st_dev == ours.st_dev)
                return refuse(c, "%s is in the same project as the %s %s.", space->path,
                              volume == &folders ? "folder" : "home", other->name);
        }
    }
    return true;
}

static bool take_on(struct ctx *c, struct space *space)
{
    return check_is_listed(c, space) && space_check_is_directory(c, space) && space_take_project(c, space)
        && quota_adopt(c, &space->volume->quota, &space->dir) && check_project_is_free(c, space)
        && (space->volume != &folders || sharing_begin(c, space->name)) && space_record(c, space);
}

/* It keeps the project that was recorded: its owner may since have put it in another. */
static bool read_again(struct ctx *c, struct space *space)
{
    return space_check_is_directory(c, space) && quota_read(c, &space->volume->quota, &space->dir, 1)
        && (space->dir.is_read || fail(c, E_CONFLICT, "The file system no longer counts %s by itself.", space->path));
}

bool space_adopt(struct ctx *c, struct call *call, void *state)
{
    struct space *space = state;

    if (!(space->dir.project ? read_again(c, space) : take_on(c, space)) || !strike_off(c, space))
        return false;
    json_object_update(call->result, describe_space(c, space));
    j_set(call->result, "volume", space->volume->kind);
    return true;
}
