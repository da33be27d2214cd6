/* The verb that makes the folder for the logs and reports of a user's apps. Not every Slurm makes a log's folder. */
#include "agent/daemon/managed.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"

#include <errno.h>
#include <pwd.h>

static bool make_as_user(struct ctx *c, struct call *call, void *state)
{
    const struct passwd *user = getpwuid(geteuid());

    if (!user)
        return fail(c, E_UNAVAILABLE, "The agent cannot find the user's home.");

    const char *folder = text_format(c, "%s/.gatehouse-apps", user->pw_dir);
    j_set(call->result, "folder", folder);
    return mkdir(folder, 0700) == 0 || errno == EEXIST || fail_errno(c, E_CONFLICT, "Cannot make %s", folder);
}

bool verb_apps_folder(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;

    return call_name(c, call, "user", &name) && managed_user(c, name, ASK_EACH_MINUTE, &user)
        && run_as(c, name, call, make_as_user, NULL);
}
