#include "agent/daemon/home.h"

#include "agent/daemon/settings.h"
#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <stdio.h>

char *home_path(struct ctx *c, const char *name)
{
    return text_format(c, "%s/%s", config.home_root, name);
}

static bool look(struct ctx *c, const char *name, int *root, struct stat *status, bool *exists)
{
    if (!open_root_folder(c, config.home_root, root))
        return false;
    *exists = fstatat(*root, name, status, AT_SYMLINK_NOFOLLOW) == 0;
    return *exists || errno == ENOENT
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot look at %s", home_path(c, name));
}

bool home_exists(struct ctx *c, const char *name, bool *exists)
{
    struct stat status;
    int root;

    return look(c, name, &root, &status, exists);
}

static bool copy_skeleton(struct ctx *c, struct call *call, void *draft)
{
    return access(config.skeleton, F_OK) != 0
        || process_run(c, ARGV("cp", "-R", "--", text_format(c, "%s/.", config.skeleton), home_path(c, draft)), 30,
                       NULL);
}

/* It is prepared under another name, so that a folder with the user's name is always a finished home. */
static bool make_home(struct ctx *c, int root, const struct managed_user *user)
{
    char *draft = text_format(c, ".%s.new", user->name);
    struct call call = {j_object(c), j_object(c), -1};

    if ((mkdirat(root, draft, 0700) != 0 && errno != EEXIST)
        || fchownat(root, draft, user->uid, user->gid, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot make %s", home_path(c, user->name));
    return run_as(c, user->name, &call, copy_skeleton, draft)
        && ((renameat(root, draft, root, user->name) == 0 && fsync(root) == 0)
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot finish %s", home_path(c, user->name)));
}

bool home_ensure(struct ctx *c, const struct managed_user *user)
{
    struct stat status;
    bool exists;
    int root;

    if (!look(c, user->name, &root, &status, &exists))
        return false;
    if (!exists)
        return make_home(c, root, user);
    return (S_ISDIR(status.st_mode) && status.st_uid == user->uid)
        || refuse(c, "%s exists and is not a folder of %s.", home_path(c, user->name), user->name);
}
