/* The verbs that begin and end a terminal. Its keeper listens on a socket that only the portal can reach. */
#include "agent/daemon/verbs.h"

#include "agent/client.h"
#include "agent/daemon/detached.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/terminal/keeper.h"
#include "agent/daemon/terminal/srun.h"
#include "agent/frame.h"
#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_NAME_BYTES = 43, BACKLOG = 8 };

/* Runs on the node, which knows the user's shell and folders better than this host does. An interactive shell ignores
 * the SIGTERM that ends a job, and would hold its GPUs until the SIGKILL, so a helper turns that into a hang-up. The
 * helper outlasts its sleep, which Slurm may signal first. */
#define SHELL_SCRIPT                                                                                                   \
    "cd; [ -z \"$1\" ] || cd -- \"$1\"; SHELL=$(getent passwd \"$USER\" | cut -d: -f7);"                               \
    " [ -x \"$SHELL\" ] || SHELL=/bin/bash; export SHELL;"                                                             \
    " (trap 'kill -HUP $$; kill -KILL $!; exit' TERM;"                                                                 \
    " while sleep infinity & wait $!; [ $? -gt 128 ]; do :; done) >/dev/null 2>&1 & exec \"$SHELL\" -l"

static int listener = -1;
static struct ctx locked; /* holds the lock under which a keeper is started, which the keeper must not keep */

static bool socket_of(struct ctx *c, struct call *call, const char **path)
{
    const char *name = j_text(call->arguments, "name");

    if (!text_only(name, LOWER DIGITS "-", MAX_NAME_BYTES))
        return refuse(c, "that is no name for a terminal.");
    *path = CONCAT(c, config.socket, ".", name);
    j_set(call->result, "socket", *path);
    return true;
}

static bool listen_for_portal(struct ctx *c, struct call *call)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct passwd *portal = getpwnam(config.portal_user);
    const char *path = j_text(call->result, "socket");

    if (!portal || strlen(path) >= sizeof address.sun_path)
        return fail(c, E_UNAVAILABLE, "The path of the agent's socket is too long for a terminal's to go beside it.");
    memcpy(address.sun_path, path, strlen(path));
    unlink(path);
    umask(0177);
    listener = file_own(c, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    bool ok = bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && chown(path, portal->pw_uid, 0) == 0
           && listen(listener, BACKLOG) == 0;
    umask(022);
    return ok || fail_errno(c, E_UNAVAILABLE, "Cannot listen on %s", path);
}

static bool keep(struct ctx *c, struct call *call)
{
    const char *const *argv;

    ctx_close(&locked);
    if (!srun_command(c, call,
                      ARGV("--pty", "--job-name=terminal", "/bin/sh", "-c", SHELL_SCRIPT, "sh",
                           or_empty(j_text(call->arguments, "folder"))),
                      &argv))
        return false;
    frame_write_outcome(c, call->client, true, call->result);
    close(call->client);
    call->client = -1;
    keeper_run(c, listener, argv);
    return true;
}

/* A datagram socket is refused for its type if something listens there, and so disturbs no client. */
static bool has_keeper(struct ctx *c, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int probe = file_own(c, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));

    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    return connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == EPROTOTYPE;
}

bool verb_terminal_open(struct ctx *c, struct call *call)
{
    const char *path;

    if (!socket_of(c, call, &path) || !record_lock(&locked, "terminals"))
        return ctx_return(c, &locked, false);
    bool ok = has_keeper(c, path) || run_detached(c, call, listen_for_portal, keep);
    ctx_close(&locked);
    return ok;
}

bool verb_terminal_end(struct ctx *c, struct call *call)
{
    const char *path;
    int keeper;

    if (!socket_of(c, call, &path))
        return false;
    if (has_keeper(c, path)
        && !(agent_connect(c, path, &keeper) && frame_write(c, keeper, FRAME_CALL, bytes_of("{\"end\":true}"))))
        return false;
    unlink(path);
    return true;
}
