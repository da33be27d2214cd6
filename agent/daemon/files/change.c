/* The verbs that make a folder, and that count, delete, copy and move. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/tree.h"
#include "agent/daemon/verbs.h"
#include "agent/file_name.h"
#include "base/crypto.h"

#include <errno.h>
#include <sys/sendfile.h>

enum { COPY_STEP_BYTES = 8 << 20 };

static bool call_place(struct ctx *c, const struct call *call, const char *key, struct place *place)
{
    const char *path;

    return call_path(c, call, key, &path) && find_place(c, path, place);
}

static bool make_folder(struct ctx *c, struct call *call)
{
    struct place place;

    return call_place(c, call, "path", &place)
        && (mkdirat(place.folder, place.name, 0777) == 0 || fail_on(c, "make", place.path));
}

bool verb_files_make_folder(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, make_folder);
}

struct tally {
    struct call *call;
    int64_t files, folders, bytes;
};

static bool count_entry(struct ctx *c, const struct entry *entry, void *state)
{
    struct tally *tally = state;
    bool is_folder = S_ISDIR(entry->status.st_mode);

    ++*(is_folder ? &tally->folders : &tally->files);
    tally->bytes += S_ISREG(entry->status.st_mode) ? entry->status.st_size : 0;
    return detached_pulse(c, tally->call) && (!is_folder || entry_each(c, entry, count_entry, tally));
}

/* A folder is emptied before it goes, so whether it can go is asked first. */
static bool find_removable(struct ctx *c, const struct place *place, const char *action, struct entry *entry)
{
    if (!entry_at(c, place, entry))
        return false;

    bool is_guarded = place->folder_status.st_mode & S_ISVTX && place->folder_status.st_uid != geteuid()
                   && entry->status.st_uid != geteuid();
    errno = EPERM;
    return (!is_guarded && may_write(c, place->folder)) || fail_on(c, action, place->path);
}

static bool count_removable(struct ctx *c, struct call *call, struct entry *entry)
{
    struct tally tally = {call};
    struct place place;

    if (!call_place(c, call, "path", &place) || !find_removable(c, &place, "delete", entry)
        || !detached_settle_in(c, call) || !count_entry(c, entry, &tally))
        return false;
    return json_object_update(call->result, OBJECT(c, {"files", J(tally.files)}, {"folders", J(tally.folders)},
                                                   {"size_bytes", J(tally.bytes)}))
        == 0;
}

static bool count(struct ctx *c, struct call *call)
{
    struct entry entry;

    return count_removable(c, call, &entry);
}

bool verb_files_count(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, count);
}

static bool delete_counted(struct ctx *c, struct call *call)
{
    const json_t *most = j_get(call->arguments, "max_files");
    struct entry entry;

    if (!count_removable(c, call, &entry))
        return false;
    if (most && j_int(call->result, "files") > json_integer_value(most))
        return fail(c, E_CONFLICT, "It holds more files than you confirmed, so nothing was deleted.");
    if (entry_delete(c, &entry, call))
        return true;
    return S_ISDIR(entry.status.st_mode) && reword(c, "%s Some of the rest may have been deleted.", c->error.message);
}

bool verb_files_delete(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, delete_counted);
}

struct copy {
    struct call *call;
    struct place to;  /* whose path is the one that it will have */
    bool keeps_times; /* as a move does */
    struct stat top;  /* of the folder that gets the copy */
};

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static bool copy_entry(struct ctx *c, const struct entry *entry, const struct copy *copy);

static bool copy_into(struct ctx *c, const struct entry *entry, void *state)
{
    struct copy copy = *(struct copy *)state;

    copy.to.name = entry->name;
    copy.to.path = CONCAT(c, copy.to.path, "/", entry->name);
    return text_starts(entry->name, PART_PREFIX) || copy_entry(c, entry, &copy);
}

static bool copy_folder(struct ctx *c, const struct entry *entry, const struct copy *copy)
{
    struct copy inner = *copy;

    if (is_same(&entry->status, &copy->top)) /* by a link, or a second mount */
        return fail(c, E_CONFLICT, "A folder cannot go inside itself.");
    if (mkdirat(copy->to.folder, copy->to.name, (entry->status.st_mode & ACCESSPERMS) | S_IRWXU) != 0)
        return fail_on(c, "make", copy->to.path);
    inner.to.folder =
        file_own(c, openat(copy->to.folder, copy->to.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return (inner.to.folder >= 0 || fail_on(c, "open", copy->to.path)) && entry_each(c, entry, copy_into, &inner);
}

static bool copy_file(struct ctx *c, const struct entry *entry, const struct copy *copy)
{
    ssize_t sent;
    int from;

    if (!entry_open(c, entry, &from))
        return false;

    int to = file_own(c, openat(copy->to.folder, copy->to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                entry->status.st_mode & ACCESSPERMS));
    if (to < 0)
        return fail_on(c, "write", copy->to.path);
    while ((sent = sendfile(to, from, NULL, COPY_STEP_BYTES)) > 0)
        if (!detached_pulse(c, copy->call))
            return false;
    /* Closing a descriptor makes NFS report a full quota. A move then deletes the original, so it waits for the disk.
     */
    return (sent == 0 && (copy->keeps_times ? fsync(to) : close(dup(to))) == 0) || fail_on(c, "write", copy->to.path);
}

static bool copy_link(struct ctx *c, const struct entry *entry, const struct copy *copy)
{
    const char *target = NULL;

    return entry_read_link(c, entry, &target)
        && (symlinkat(target, copy->to.folder, copy->to.name) == 0 || fail_on(c, "write", copy->to.path));
}

static bool copy_entry(struct ctx *c, const struct entry *entry, const struct copy *copy)
{
    mode_t mode = entry->status.st_mode;

    if (!detached_pulse(c, copy->call)
        || !(S_ISDIR(mode)   ? copy_folder
             : S_ISLNK(mode) ? copy_link
                             : copy_file)(c, entry, copy))
        return false;
    if (copy->keeps_times)
        utimensat(copy->to.folder, copy->to.name, (struct timespec[]){entry->status.st_atim, entry->status.st_mtim},
                  AT_SYMLINK_NOFOLLOW);
    return true;
}

/* The copy gets its name when it is whole, and a part of one is not left. */
static bool copy_whole(struct ctx *c, struct call *call, const struct entry *from, const struct place *to,
                       bool keeps_times)
{
    struct copy copy = {call, *to, keeps_times, to->folder_status};
    struct ctx cleaning = ctx_child(c);
    struct entry part;

    copy.to.name = text_format(c, PART_PREFIX "%.15s", secret_new(c));
    if (detached_settle_in(c, call) && copy_entry(c, from, &copy)
        && (rename_to(to->folder, copy.to.name, to, j_bool(call->arguments, "replaces"))
            || fail_on(c, "write", to->path)))
        return true;
    alarm(0);
    if (entry_at(&cleaning, &copy.to, &part) && !entry_delete(&cleaning, &part, NULL))
        reword(c, "%s A part of the copy is left, as %s.", c->error.message, copy.to.name);
    ctx_close(&cleaning);
    return false;
}

/* Only a file may replace another. */
static bool check_destination(struct ctx *c, const struct call *call, const struct entry *from, const struct place *to)
{
    struct entry old;
    struct stat target;

    if (text_starts(to->path, CONCAT(c, from->path, "/")))
        return fail(c, E_CONFLICT, "A folder cannot go inside itself.");
    if (!entry_at(c, to, &old))
        return recover_from(c, E_NOT_FOUND);
    if (!j_bool(call->arguments, "replaces") || S_ISDIR(from->status.st_mode) || S_ISDIR(old.status.st_mode))
        return check_is_free(c, to);
    if (is_same(&from->status, &old.status)
        || (fstatat(from->folder, from->name, &target, 0) == 0 && is_same(&target, &old.status)))
        return fail(c, E_CONFLICT, "Those two are the same file.");
    return !S_ISREG(old.status.st_mode) || faccessat(to->folder, to->name, W_OK, AT_EACCESS) == 0
        || fail_on(c, "replace", to->path);
}

/* A link that is named is followed, as cp does, so that a home or a shared folder can be copied too. */
static bool copy(struct ctx *c, struct call *call)
{
    struct found found;
    struct place from, to;
    struct entry entry;
    const char *path;

    if (!call_path(c, call, "from", &path) || !find_path(c, path, &found))
        return false;
    if (S_ISDIR(found.status.st_mode))
        entry = (struct entry){found.fd, ".", path, found.status};
    else if (!find_place(c, found.real_path, &from) || !entry_at(c, &from, &entry))
        return false;
    return call_place(c, call, "to", &to) && check_destination(c, call, &entry, &to)
        && copy_whole(c, call, &entry, &to, false);
}

bool verb_files_copy(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, copy);
}

static bool move(struct ctx *c, struct call *call)
{
    struct place from, to;
    struct entry entry;

    if (!call_place(c, call, "from", &from) || !find_removable(c, &from, "move", &entry)
        || !call_place(c, call, "to", &to) || !check_destination(c, call, &entry, &to))
        return false;
    if (rename_to(from.folder, from.name, &to, j_bool(call->arguments, "replaces")))
        return true;
    if (errno != EXDEV)
        return fail_on(c, "move it to", to.path);
    return copy_whole(c, call, &entry, &to, true)
        && (entry_delete(c, &entry, call)
            || reword(c, "It was copied whole, but the original could not be removed. %s", c->error.message));
}

bool verb_files_move(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, move);
}
