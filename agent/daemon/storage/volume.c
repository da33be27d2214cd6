#include "agent/daemon/storage/volume.h"

#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/frame.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { LONGEST_TIMEOUT_SECONDS = 100, GRACE_SECONDS = 2, CALL_SECONDS = 120 };

struct volume homes = {"home", "homes"}, folders = {"folder", "folders"};
static int64_t timeout_seconds, first_project;
static int parent_socket = -1; /* in a child of volume_run */

const struct setting volume_settings[] = {
    {"homes", "quota", setting_quota_backend, &homes.quota.backend, "none"},
    {"homes", "target", setting_text, &homes.quota.target, ""},
    {"folders", "root", setting_path, &folders.quota.root, ""},
    {"folders", "quota", setting_quota_backend, &folders.quota.backend, "none"},
    {"folders", "target", setting_text, &folders.quota.target, ""},
    {"storage", "timeout", setting_duration, &timeout_seconds, "30s"},
    {"storage", "first_project", setting_count, &first_project, "1000000"},
    {0},
};

/* A pulse is white space, so that it can come before a JSON text. */
bool volume_pulse(struct ctx *c)
{
    return parent_socket < 0 || frame_write(c, parent_socket, FRAME_DATA, bytes_of("\n"));
}

static bool run_tool(struct ctx *c, const char *const *argv, int seconds, struct bytes *output)
{
    return volume_pulse(c) && process_run(c, argv, seconds, output);
}

static bool start_volume(struct ctx *c, struct volume *volume)
{
    volume->quota.timeout_seconds = (int)timeout_seconds;
    volume->quota.run = run_tool;
    return !volume->quota.backend->needs_target || *volume->quota.target
        || fail(c, E_INVALID, "[%s] target must be set for quota = %s.", volume->records, volume->quota.backend->name);
}

bool volumes_start(struct ctx *c)
{
    homes.quota.root = config.home_root;
    if (timeout_seconds > LONGEST_TIMEOUT_SECONDS)
        return fail(c, E_INVALID, "[storage] timeout may be at most %ds.", LONGEST_TIMEOUT_SECONDS);
    if (text_equal(homes.quota.root, folders.quota.root))
        return fail(c, E_INVALID, "[folders] root must differ from [accounts] home_root.");
    return start_volume(c, &homes) && start_volume(c, &folders);
}

static bool check_is_alive(struct ctx *c, int socket, const struct volume *volume)
{
    struct pollfd child = {socket, POLLIN, 0};

    return TEMP_FAILURE_RETRY(poll(&child, 1, (int)(timeout_seconds + GRACE_SECONDS) * 1000)) > 0
        || fail(c, E_UNAVAILABLE, "The file system at %s has not answered for %" PRId64 " seconds.", volume->quota.root,
                timeout_seconds);
}

struct relay {
    struct call *call;
    const struct volume *volume;
    int socket;
};

static bool relay_data(struct ctx *c, void *state, struct bytes data)
{
    const struct relay *relay = state;

    alarm(CALL_SECONDS); /* a call that makes progress may go on */
    return (relay->call->client < 0 || frame_write(c, relay->call->client, FRAME_DATA, data))
        && check_is_alive(c, relay->socket, relay->volume);
}

bool volume_lock(struct ctx *c, const struct volume *volume, const char *lane)
{
    return record_lock(c, text_format(c, "%s-%s", volume->records, lane));
}

bool volume_run(struct ctx *c, struct call *call, const struct volume *volume, const char *lane, volume_work *work,
                void *state)
{
    json_t *result = NULL;
    int pair[2];
    pid_t child;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 || (child = fork()) < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a process");
    if (child == 0) {
        /* If it gets stuck, it must not keep the caller's socket or locks. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        call->client = parent_socket = dup2(pair[1], STDERR_FILENO + 1);
        closefrom(parent_socket + 1);
        frame_write_outcome(c, parent_socket, volume_lock(c, volume, lane) && work(c, call, state), call->result);
        _exit(0);
    }
    close(pair[1]);

    struct relay relay = {call, volume, pair[0]};
    bool ok = check_is_alive(c, pair[0], volume)
           && frame_read_outcome(c, pair[0], (struct sink){relay_data, &relay}, &result);
    close(pair[0]);
    kill(child, SIGKILL);
    waitpid(child, NULL, ok ? 0 : WNOHANG);
    return ok && json_object_update(call->result, result) == 0;
}

static bool volume_check_is_set_up(struct ctx *c, const struct volume *volume)
{
    return *volume->quota.root || refuse(c, "this site has no place for shared folders. Root must set [folders] root.");
}

bool call_volume(struct ctx *c, const struct call *call, const struct volume **volume)
{
    const char *kind = j_text(call->arguments, "kind");

    *volume = text_equal(kind, homes.kind) ? &homes : &folders;
    return text_equal(kind, (*volume)->kind) || refuse(c, "the kind must be home or folder.");
}

bool space_named(struct ctx *c, const struct volume *volume, const char *name, struct space *space)
{
    *space = (struct space){volume, quota_path(c, &volume->quota, name), {name}};
    return volume_check_is_set_up(c, volume) && record_read(c, volume->records, name, &space->dir.project);
}

bool space_check_is_managed(struct ctx *c, const struct space *space)
{
    return space->dir.project || refuse(c, "it neither made nor adopted %s.", space->path);
}

bool space_take_project(struct ctx *c, struct space *space)
{
    struct ctx locked = ctx_child(c);
    int64_t last = 0;
    bool ok = record_lock(&locked, "projects") && record_read(&locked, "counters", "last_project", &last);

    space->dir.project = MAX(last + 1, first_project);
    return ctx_return(c, &locked, ok && record_write(&locked, "counters", "last_project", space->dir.project));
}

bool space_record(struct ctx *c, const struct space *space)
{
    return record_write(c, space->volume->records, space->dir.name, space->dir.project);
}

bool space_look(struct ctx *c, const struct space *space, struct stat *status)
{
    int root;

    *status = (struct stat){0};
    return open_root_folder(c, space->volume->quota.root, &root)
        && (fstatat(root, space->dir.name, status, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot look at %s", space->path));
}

bool space_check_is_directory(struct ctx *c, const struct space *space)
{
    struct stat status;

    return space_look(c, space, &status) && (S_ISDIR(status.st_mode) || refuse(c, "%s is not a folder.", space->path));
}
