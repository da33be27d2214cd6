#include "agent/daemon/record.h"

#include "agent/daemon/settings.h"
#include "agent/daemon/verb.h"
#include "base/file.h"
#include "base/names.h"

#include <dirent.h>
#include <errno.h>
#include <sys/file.h>

static bool open_kind(struct ctx *c, const char *kind, int *folder)
{
    const char *path = text_format(c, "%s/%s", config.state_folder, kind);

    return file_make_folder(c, path, 0700) && open_root_folder(c, path, folder);
}

bool record_read(struct ctx *c, const char *kind, const char *name, int64_t *number)
{
    struct bytes content;
    int folder;

    *number = 0;
    if (!open_kind(c, kind, &folder) || !file_read(c, folder, name, 32, &content))
        return recover_from(c, E_NOT_FOUND);
    return text_to_int(text_trim(c, content.data), number)
        || refuse(c, "its record %s/%s/%s is damaged.", config.state_folder, kind, name);
}

/* Two calls may write one record at once, so writers take turns. Only root can open the folder to lock it. */
static bool write_in_turn(struct ctx *c, const char *kind, const char *name, const char *content)
{
    struct ctx locked = ctx_child(c);
    int folder;

    bool ok = open_kind(&locked, kind, &folder)
           && (flock(folder, LOCK_EX) == 0 || fail_errno(&locked, E_UNAVAILABLE, "The agent cannot lock %s", kind))
           && file_write_whole(&locked, folder, name, bytes_of(content), 0600);
    return ctx_return(c, &locked, ok);
}

bool record_write(struct ctx *c, const char *kind, const char *name, int64_t number)
{
    return write_in_turn(c, kind, name, text_format(c, "%" PRId64 "\n", number));
}

bool record_read_json(struct ctx *c, const char *kind, const char *name, json_t **object)
{
    struct bytes content = bytes_of("{}");
    int folder;

    if (!open_kind(c, kind, &folder)
        || !(file_read(c, folder, name, 1 << 20, &content) || recover_from(c, E_NOT_FOUND)))
        return false;
    if (j_parse(c, content, object))
        return true;
    recover(c);
    return refuse(c, "its record %s/%s/%s is damaged.", config.state_folder, kind, name);
}

bool record_write_json(struct ctx *c, const char *kind, const char *name, const json_t *object)
{
    return write_in_turn(c, kind, name, j_dump(c, object));
}

bool record_remove(struct ctx *c, const char *kind, const char *name)
{
    int folder;

    return open_kind(c, kind, &folder)
        && ((unlinkat(folder, name, 0) == 0 ? fsync(folder) == 0 : errno == ENOENT)
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot remove its record %s/%s", kind, name));
}

json_t *record_names(struct ctx *c, const char *kind)
{
    DIR *folder = opendir(text_format(c, "%s/%s", config.state_folder, kind));
    json_t *names = j_array(c);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (name_is_usable(entry->d_name))
            j_push(names, entry->d_name);
    if (folder)
        closedir(folder);
    return names;
}

bool record_lock(struct ctx *c, const char *name)
{
    int folder;

    if (!open_kind(c, "locks", &folder))
        return false;
    int fd = file_own(c, openat(folder, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    return (fd >= 0 && flock(fd, LOCK_EX) == 0)
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot take the lock %s", name);
}
