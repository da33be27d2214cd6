/* gatehouse-agent: listens for the portal, and serves each call in a process of its own. */
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/terminal/srun.h"
#include "agent/daemon/verbs.h"
#include "agent/frame.h"
#include "base/file.h"
#include "base/log.h"
#include "base/ready.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

enum { MAX_CALLS = 32, CALL_SECONDS = 120, REQUEST_SECONDS = 5 };

static uid_t portal_uid;

static bool find_verb(struct ctx *c, const char *name, const struct verb **verb)
{
    for (*verb = verbs; (*verb)->name; ++*verb)
        if (text_equal((*verb)->name, name))
            return true;
    return refuse(c, "it does not know that verb.");
}

static bool refuse_caller(struct ctx *c, uid_t caller, bool needs_root)
{
    log_warning("Refused a caller with uid %u", caller);
    return needs_root ? refuse(c, "only root may ask for that.")
                      : refuse(c, "it serves only the user %s.", config.portal_user);
}

static bool run_call(struct ctx *c, struct call *call, uid_t caller)
{
    const struct verb *verb;
    struct bytes payload;
    json_t *request;
    char type;

    frame_set_timeout(call->client, REQUEST_SECONDS);
    if (!frame_read(c, call->client, (char[]){FRAME_CALL, '\0'}, &type, &payload) || !j_parse(c, payload, &request)
        || !find_verb(c, j_text(request, "verb"), &verb))
        return false;
    if (verb->caller != (caller == 0 ? ROOT : PORTAL))
        return refuse_caller(c, caller, verb->caller == ROOT);
    frame_set_timeout(call->client, CALL_SECONDS);
    call->arguments = j_get(request, "arguments");

    bool ok = (!verb->lock || record_lock(c, verb->lock)) && verb->run(c, call);
    if (!verb->is_frequent || c->error.code == E_FORBIDDEN)
        log_info("%s %.200s: %s", verb->name, call->arguments ? j_dump(c, call->arguments) : "",
                 ok ? "done" : c->error.message);
    return ok;
}

static bool check_peer(struct ctx *c, int client, uid_t *caller)
{
    struct ucred peer;

    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return fail_errno(c, E_INTERNAL, "SO_PEERCRED");
    *caller = peer.uid;
    return peer.uid == portal_uid || peer.uid == 0 || refuse_caller(c, peer.uid, false);
}

static void serve(int client)
{
    struct ctx c = {0};
    struct call call = {NULL, j_object(&c), client};
    uid_t caller = portal_uid;

    alarm(CALL_SECONDS);
    bool ok = frame_write(&c, client, FRAME_DATA, bytes_of("")) && check_peer(&c, client, &caller)
           && run_call(&c, &call, caller);
    if (call.client >= 0) /* or else a detached process answers */
        frame_write_outcome(&c, client, ok, call.result);
    ctx_close(&c);
}

static bool accept_calls(struct ctx *c, int listener)
{
    for (int calls = 0;;) {
        int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (client < 0 && errno != EINTR && errno != ECONNABORTED)
            return fail_errno(c, E_INTERNAL, "accept");
        while (calls > 0 && waitpid(-1, NULL, calls < MAX_CALLS ? WNOHANG : 0) > 0)
            calls--;
        pid_t child = client < 0 ? -1 : fork();
        if (child == 0) {
            close(listener);
            serve(client);
            _exit(0);
        }
        calls += child > 0;
        close(client);
    }
}

static bool listen_for_portal(struct ctx *c, int *listener)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct passwd *portal = getpwnam(config.portal_user);
    int folder;

    if (!portal || portal->pw_uid == 0)
        return fail(c, E_INVALID, "The portal's user %s must exist, and must not be root.", config.portal_user);
    portal_uid = portal->pw_uid;
    if (strlen(config.socket) >= sizeof address.sun_path)
        return fail(c, E_INVALID, "The socket's path is too long.");
    memcpy(address.sun_path, config.socket, strlen(config.socket));
    if (!file_make_folder(c, file_parent(c, config.socket), 0755)
        || !open_root_folder(c, file_parent(c, config.socket), &folder))
        return false;
    unlink(config.socket);
    *listener = file_own(c, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    return (bind(*listener, (struct sockaddr *)&address, sizeof address) == 0 && chmod(config.socket, 0600) == 0
            && chown(config.socket, portal_uid, 0) == 0 && listen(*listener, SOMAXCONN) == 0)
        || fail_errno(c, E_UNAVAILABLE, "Cannot listen on %s", config.socket);
}

/* Slurm's own commands go by uid, so whoever runs as the Operator needs no agent. */
static bool check_operator_is_apart(struct ctx *c, const char *other)
{
    const struct passwd *entry = getpwnam(config.slurm_operator);

    if (!entry)
        return fail(c, E_INVALID, "The Operator's user is missing. Run: useradd --system %s", config.slurm_operator);
    uid_t uid = entry->pw_uid;
    entry = getpwnam(other);
    return !entry || entry->pw_uid != uid
        || fail(c, E_INVALID, "[slurm] operator must be a user of its own, not %s.", other);
}

static bool read_config(struct ctx *c, const char *path)
{
    const struct setting *others;
    struct stat status;
    int folder;

    if (geteuid() != 0)
        return fail(c, E_INVALID, "It must run as root.");
    if (stat(path, &status) == 0 && (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH))))
        return fail(c, E_INVALID, "%s must belong to root and be writable by root alone.", path);
    return volumes_declare(c, path, &others)
        && config_read(c, path,
                       (const struct setting *[]){agent_settings, volume_settings, model_settings, others, NULL})
        && check_operator_is_apart(c, config.portal_user) && check_operator_is_apart(c, config.helper_user)
        && file_make_folder(c, config.state_folder, 0700) && open_root_folder(c, config.state_folder, &folder)
        && file_make_folder(c, config.key_folder, 0755);
}

int main(int argc, char **argv)
{
    struct ctx c = {0};
    int listener;

    if (argc != 1 && !(argc == 3 && text_equal(argv[1], "--config"))) {
        (void)fputs("usage: gatehouse-agent [--config FILE]\n", stderr);
        return 2;
    }
    umask(022);
    if (read_config(&c, argc == 3 ? argv[2] : "/etc/gatehouse/agent.conf") && volumes_start(&c) && directory_start(&c)
        && operator_start(&c) && srun_start(&c) && listen_for_portal(&c, &listener)) {
        log_info("Listening on %s", config.socket);
        announce_ready();
        accept_calls(&c, listener);
    }
    (void)fprintf(stderr, "gatehouse-agent: %s\n", c.error.message);
    ctx_close(&c);
    return 1;
}
