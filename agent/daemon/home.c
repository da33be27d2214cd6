#include "agent/daemon/home.h"

#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/work.h"
#include "base/file.h"

#define UNFINISHED "unfinished-homes"

char *home_path(struct ctx *c, const char *name)
{
    return quota_path(c, &homes.quota, name);
}

static bool look(struct ctx *c, struct call *call, void *space)
{
    struct stat status;

    if (!space_look(c, space, &status))
        return false;
    j_set(call->result, "exists", (bool)status.st_mode);
    return true;
}

bool home_exists(struct ctx *c, const char *name, bool *exists)
{
    struct call call = {j_object(c), j_object(c), -1};
    struct space space;

    if (!space_named(c, &homes, name, &space) || !volume_run(c, &call, space.volume, "look", look, &space))
        return false;
    *exists = j_bool(call.result, "exists");
    return true;
}

static bool copy_skeleton(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;

    if (access(config.skeleton, F_OK) != 0)
        return true;
    return process_run(c, ARGV("cp", "-R", "--", text_format(c, "%s/.", config.skeleton), space->path), 30, NULL);
}

/* Some file systems cannot rename what has a limit, so a home is made in place, and a record says that it is not done.
 */
static bool make_directory(struct ctx *c, struct call *call, void *state)
{
    struct space *space = state;

    if (!record_write(c, UNFINISHED, space->name, 1))
        return false;
    if (!space->dir.project) {
        if (!space_take_project(c, space) || !space_record(c, space))
            return false;
    }
    return quota_make(c, &space->volume->quota, &space->dir) && space_check_is_directory(c, space);
}

bool home_begin(struct ctx *c, const char *name)
{
    struct call call = {j_object(c), j_object(c), -1};
    struct space space;

    return space_named(c, &homes, name, &space) && volume_run(c, &call, space.volume, "change", make_directory, &space);
}

bool home_forget(struct ctx *c, const char *name)
{
    return record_remove(c, homes.holds, name) && record_remove(c, UNFINISHED, name);
}

static bool make_home(struct ctx *c, struct call *call, struct space *space, const struct managed_user *user)
{
    if (!make_directory(c, call, space))
        return false;
    if (chmod(space->path, 0700) != 0 || lchown(space->path, user->uid, user->gid) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot make %s", space->path);
    return run_as(c, user->name, call, copy_skeleton, space) && record_write(c, UNFINISHED, user->name, 0);
}

static bool ensure(struct ctx *c, struct call *call, void *state)
{
    const struct managed_user *user = state;
    int64_t is_unfinished;
    struct space space;
    struct stat status;

    if (!space_named(c, &homes, user->name, &space) || !space_look(c, &space, &status)
        || !record_read(c, UNFINISHED, user->name, &is_unfinished))
        return false;
    if (!status.st_mode || is_unfinished)
        return make_home(c, call, &space, user);
    if (!S_ISDIR(status.st_mode) || status.st_uid != user->uid)
        return refuse(c, "%s exists and is not a folder of %s.", space.path, user->name);
    return true;
}

bool home_ensure(struct ctx *c, const struct managed_user *user)
{
    struct call call = {j_object(c), j_object(c), -1};
    struct managed_user copy = *user;

    struct space space;

    return space_named(c, &homes, user->name, &space) && volume_run(c, &call, space.volume, "change", ensure, &copy);
}

bool home_offer(struct ctx *c, const char *name)
{
    struct space space;

    if (!space_named(c, &homes, name, &space))
        return false;
    if (space.dir.project) /* the agent has it already */
        return true;
    return space_offer(c, &space);
}

bool home_link(struct ctx *c, const struct managed_user *user)
{
    struct call call = {j_object(c), j_object(c), -1};
    struct space space;

    if (!home_ensure(c, user) || !space_named(c, &homes, user->name, &space))
        return false;
    if (space.dir.project)
        return true;

    struct ctx locked = ctx_child(c);
    return ctx_return(c, &locked, space_offer(&locked, &space))
        && volume_run(c, &call, space.volume, "read", space_adopt, &space);
}
