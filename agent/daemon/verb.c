#include "agent/daemon/verb.h"

#include "agent/daemon/settings.h"
#include "agent/frame.h"
#include "base/file.h"
#include "base/names.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CHILD_SECONDS = 110 };

bool call_name(struct ctx *c, const struct call *call, const char *key, const char **name)
{
    *name = j_text(call->arguments, key);
    return name_is_usable(*name) || refuse(c, "the %s's name must be " SITE_NAME_RULE ".", key);
}

static bool send_data(struct ctx *c, void *state, struct bytes data)
{
    const struct call *call = state;

    for (size_t done = 0; done < data.size; done += FRAME_MAX_BYTES)
        if (!frame_write(c, call->client, FRAME_DATA,
                         (struct bytes){data.data + done, MIN(data.size - done, FRAME_MAX_BYTES)}))
            return false;
    return true;
}

struct sink call_sink(struct call *call)
{
    return (struct sink){send_data, call};
}

bool open_root_folder(struct ctx *c, const char *path, int *folder)
{
    struct stat status;

    *folder = file_own(c, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (*folder < 0 || fstat(*folder, &status) != 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot open %s", path);
    return (status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH)))
        || refuse(c, "%s must belong to root and be writable by root alone.", path);
}

bool become_user(struct ctx *c, const char *username, gid_t gid)
{
    const struct passwd *entry = getpwnam(config.helper_user);
    uid_t helper = entry ? entry->pw_uid : 0;

    if (!helper || !(entry = getpwnam(username)) || entry->pw_uid == 0)
        return refuse(c, "%s is not an unprivileged user.", helper ? username : config.helper_user);
    uid_t uid = entry->pw_uid;
    gid = gid ? gid : entry->pw_gid;
    /* Only the effective uid is the user's, so that they cannot stop or trace this process. */
    return (initgroups(username, gid) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(helper, uid, helper) == 0
            && prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        || fail_errno(c, E_UNAVAILABLE, "The agent cannot become %s", username);
}

static bool become_child(struct ctx *c, const char *username, gid_t gid)
{
    pid_t parent = getppid();

    return become_user(c, username, gid)
        && ((prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            || fail(c, E_UNAVAILABLE, "The agent's call has ended."));
}

static bool run_child(struct ctx *c, const char *username, gid_t gid, int seconds, struct call *call,
                      bool (*work)(struct ctx *c, struct call *call, void *state), void *state)
{
    json_t *result;
    int pair[2];
    pid_t child;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 || (child = fork()) < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a process");
    if (child == 0) {
        close(pair[0]);
        frame_write_outcome(c, pair[1], become_child(c, username, gid) && work(c, call, state), call->result);
        _exit(0);
    }
    close(pair[1]);
    frame_set_timeout(pair[0], seconds);
    bool ok = frame_read_outcome(c, pair[0], (struct sink){0}, &result);
    close(pair[0]);
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, ok ? 0 : WNOHANG)); /* one that hangs on a file system may never end */
    return ok && json_object_update(call->result, result) == 0;
}

bool run_as(struct ctx *c, const char *username, struct call *call,
            bool (*work)(struct ctx *c, struct call *call, void *state), void *state)
{
    return run_as_within(c, username, CHILD_SECONDS, call, work, state);
}

bool run_as_within(struct ctx *c, const char *username, int seconds, struct call *call,
                   bool (*work)(struct ctx *c, struct call *call, void *state), void *state)
{
    return run_child(c, username, 0, seconds, call, work, state);
}

bool run_as_in_group(struct ctx *c, const char *username, gid_t gid, struct call *call,
                     bool (*work)(struct ctx *c, struct call *call, void *state), void *state)
{
    return run_child(c, username, gid, CHILD_SECONDS, call, work, state);
}
