#include "agent/daemon/directory/present_keys.h"

#include "agent/daemon/verb.h"
#include "base/file.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

enum { MAX_FILE_BYTES = 64 * 1024 };

struct recipient {
    const char *name, *home, *patterns;
};

static const char *expand(struct ctx *c, const char *pattern, const struct recipient *owner)
{
    struct buffer path = buffer_new(c);

    for (; *pattern; pattern++) {
        if (text_starts(pattern, "%u") || text_starts(pattern, "%h"))
            buffer_add(&path, *++pattern == 'u' ? owner->name : owner->home);
        else
            buffer_add_char(&path, *pattern);
    }
    return *path.data == '/' ? path.data : text_format(c, "%s/%s", owner->home, path.data);
}

/* Debian's sshd lets a user's own group write. */
static bool is_safe(const struct stat *status, const struct recipient *owner)
{
    const struct group *group = status->st_mode & S_IWGRP ? getgrgid(status->st_gid) : NULL;
    bool is_own_group = group && text_equal(group->gr_name, owner->name) && !group->gr_mem[0];

    return (status->st_uid == 0 || status->st_uid == geteuid()) && !(status->st_mode & S_IWOTH)
        && (!(status->st_mode & S_IWGRP) || is_own_group);
}

/* A key that sshd ignores today must not come into force by being adopted. */
static bool check_modes(struct ctx *c, const char *path, const struct recipient *owner)
{
    struct stat status;

    for (; *path && !text_equal(path, "/"); path = file_parent(c, path)) {
        if (stat(path, &status) != 0 || !is_safe(&status, owner))
            return fail(c, E_FORBIDDEN, "Others can write to %s, so sshd does not trust it.", path);
        if (text_equal(path, owner->home))
            break;
    }
    return true;
}

static bool read_file(struct ctx *c, const char *path, const struct recipient *owner, struct bytes *content)
{
    int fd = file_own(c, open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return fail(c, errno == ENOENT || errno == ENOTDIR ? E_NOT_FOUND : E_FORBIDDEN,
                    "Its owner cannot read it: %m.");
    if (!S_ISREG(status.st_mode))
        return fail(c, E_FORBIDDEN, "It is not a regular file.");
    return check_modes(c, path, owner)
        && (file_read_fd(c, fd, MAX_FILE_BYTES, content)
            || (c->error.code == E_TOO_LARGE && reword(c, "It is larger than %d KiB.", MAX_FILE_BYTES / 1024)));
}

static bool read_files(struct ctx *c, struct call *call, void *state)
{
    const struct recipient *owner = state;
    json_t *files = j_array(c), *pattern, *patterns = j_split(c, owner->patterns, ' ');
    size_t i;

    json_array_foreach (patterns, i, pattern) {
        const char *path = expand(c, json_string_value(pattern), owner);
        struct bytes content;

        if (read_file(c, path, owner, &content))
            j_push(files, OBJECT(c, {"path", J(path)}, {"text", J(text_mend(c, content.data, content.size))}));
        else if (!recover_from(c, E_NOT_FOUND))
            j_push(files, OBJECT(c, {"path", J(path)}, {"cause", J(recover(c).message)}));
    }
    j_set(call->result, "files", files);
    return true;
}

bool present_keys_read(struct ctx *c, const char *name, const char *patterns, json_t **files)
{
    struct call call = {j_object(c), j_object(c), -1};
    const struct passwd *entry = getpwnam(name);

    if (!entry)
        return fail(c, E_UNAVAILABLE, "The user %s has gone from the name service.", name);

    struct recipient owner = {name, text_copy(c, entry->pw_dir), patterns};
    /* One person's odd file must not stop the import of everyone. */
    if (run_as(c, name, &call, read_files, &owner)) {
        *files = j_get(call.result, "files");
    } else {
        *files = j_array(c);
        j_push(*files, OBJECT(c, {"path", J(owner.home)}, {"cause", J(recover(c).message)}));
    }
    return true;
}
