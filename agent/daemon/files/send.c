/* The verbs that send a file, or a folder as a zip. */
#include "agent/daemon/detached.h"
#include "agent/daemon/files/tree.h"
#include "agent/daemon/verbs.h"
#include "agent/file_name.h"
#include "agent/frame.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <sys/param.h>

#define LEFT_OUT_FILE "left-out-of-this-zip.txt"

/* Large files are mostly weights and packed data, which deflating would only slow down. */
enum { PART_BYTES = 128 * 1024, MAX_DEFLATED_BYTES = 16 << 20 };

static char part[PART_BYTES];

/* It sends the file's size and version as JSON, and the client then asks for an `offset` and a `size`. */
static bool send_file(struct ctx *c, struct call *call)
{
    struct found found;
    struct bytes asked;
    const char *path;
    json_t *range;
    char type;
    int fd;

    if (!call_path(c, call, "path", &path) || !find_path(c, path, &found) || !open_found(c, &found, S_IFREG, &fd)
        || !(fstat(fd, &found.status) == 0 || fail_on(c, "read", path)))
        return false;

    json_t *facts = OBJECT(c, {"size_bytes", J(found.status.st_size)}, {"modified", J(found.status.st_mtime)},
                           {"version", J(version_of(c, &found.status))}, {"can_write", J(may_write(c, found.fd))});
    if (!detached_send(c, call, bytes_of(j_dump(c, facts)))
        || !frame_read(c, call->client, (char[]){FRAME_CALL, '\0'}, &type, &asked) || !j_parse(c, asked, &range)
        || !detached_settle_in(c, call))
        return false;
    for (int64_t offset = j_int(range, "offset"), left = j_int(range, "size"), got; left > 0; left -= got) {
        if ((got = pread(fd, part, (size_t)MIN(left, PART_BYTES), offset)) < 0)
            return fail_on(c, "read", path);
        if (!got)
            return fail(c, E_CONFLICT, "The file shrank while it was read.");
        if (!detached_send(c, call, (struct bytes){part, (size_t)got}))
            return false;
        offset += got;
    }
    return true;
}

bool verb_files_read(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, send_file);
}

struct zip {
    struct ctx *c;
    struct call *call;
    struct archive *archive;
    size_t prefix_size; /* of the paths, which the zip's names leave out */
    struct buffer left_out;
};

static la_ssize_t on_zipped(struct archive *archive, void *state, const void *data, size_t size)
{
    struct zip *zip = state;

    return detached_send(zip->c, zip->call, (struct bytes){data, size}) ? (la_ssize_t)size : -1;
}

static bool fail_to_zip(struct ctx *c, const struct zip *zip)
{
    return fail(c, E_UNAVAILABLE, "Cannot write the zip: %s", or_empty(archive_error_string(zip->archive)));
}

static bool begin_entry(struct ctx *c, struct zip *zip, const char *name, const struct stat *status, const char *target)
{
    struct archive_entry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, file_name_encode(c, name));
    archive_entry_set_mode(entry, status->st_mode & (S_IFMT | ACCESSPERMS));
    archive_entry_set_size(entry, S_ISREG(status->st_mode) ? status->st_size : 0);
    archive_entry_set_mtime(entry, status->st_mtime, 0);
    if (target)
        archive_entry_set_symlink(entry, file_name_encode(c, target));
    (status->st_size > MAX_DEFLATED_BYTES ? archive_write_zip_set_compression_store
                                          : archive_write_zip_set_compression_deflate)(zip->archive);
    bool ok = archive_write_header(zip->archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return ok || fail_to_zip(c, zip);
}

/* A file that grows meanwhile, as a log does, is cut at the size that it had. */
static bool add_content(struct ctx *c, struct zip *zip, const struct entry *entry, int fd)
{
    for (int64_t left = entry->status.st_size, got; left > 0; left -= got) {
        if ((got = read(fd, part, (size_t)MIN(left, PART_BYTES))) < 0)
            return fail_on(c, "read", entry->path);
        if (!got)
            break;
        if (archive_write_data(zip->archive, part, (size_t)got) != got)
            return fail_to_zip(c, zip);
    }
    return true;
}

static bool leave_out(struct ctx *c, struct zip *zip)
{
    if (c->error.code != E_FORBIDDEN && c->error.code != E_NOT_FOUND && c->error.code != E_CONFLICT)
        return false;
    buffer_format(&zip->left_out, "%s\n", recover(c).message);
    return true;
}

static bool add_entry(struct ctx *c, const struct entry *entry, void *state)
{
    struct zip *zip = state;
    const char *name = entry->path + zip->prefix_size, *target = NULL;
    int fd;

    if (!detached_pulse(c, zip->call))
        return false;
    if (text_starts(entry->name, PART_PREFIX))
        return true;
    if (S_ISLNK(entry->status.st_mode))
        return entry_read_link(c, entry, &target) ? begin_entry(c, zip, name, &entry->status, target)
                                                  : leave_out(c, zip);
    if (!entry_open(c, entry, &fd))
        return leave_out(c, zip);
    if (!begin_entry(c, zip, name, &entry->status, NULL))
        return false;
    return S_ISDIR(entry->status.st_mode) ? entry_each(c, entry, add_entry, zip) || leave_out(c, zip)
                                          : add_content(c, zip, entry, fd);
}

static bool add_left_out(struct ctx *c, struct zip *zip)
{
    struct stat status = {.st_mode = S_IFREG | 0644, .st_size = (off_t)zip->left_out.size, .st_mtime = time(NULL)};

    return !status.st_size
        || (begin_entry(c, zip, LEFT_OUT_FILE, &status, NULL)
            && (archive_write_data(zip->archive, zip->left_out.data, zip->left_out.size) == status.st_size
                || fail_to_zip(c, zip)));
}

static bool send_zip(struct ctx *c, struct call *call)
{
    struct zip zip = {c, call, archive_write_new(), .left_out = buffer_new(c)};
    struct found found;
    const char *path;
    int fd;

    if (!call_path(c, call, "path", &path) || !find_path(c, path, &found) || !open_found(c, &found, S_IFDIR, &fd)
        || !detached_settle_in(c, call))
        return false;
    zip.prefix_size = (size_t)(strrchr(path, '/') + 1 - path);
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* by which libarchive marks the names as UTF-8 */
    if (archive_write_set_format_zip(zip.archive) != ARCHIVE_OK
        || archive_write_set_bytes_per_block(zip.archive, PART_BYTES) != ARCHIVE_OK
        || archive_write_set_bytes_in_last_block(zip.archive, 1) != ARCHIVE_OK
        || archive_write_open(zip.archive, &zip, NULL, on_zipped, NULL) != ARCHIVE_OK)
        return fail_to_zip(c, &zip);
    return add_entry(c, &(struct entry){fd, ".", path, found.status}, &zip) && add_left_out(c, &zip)
        && (archive_write_close(zip.archive) == ARCHIVE_OK || fail_to_zip(c, &zip));
}

bool verb_files_archive(struct ctx *c, struct call *call)
{
    return run_detached(c, call, NULL, send_zip);
}
