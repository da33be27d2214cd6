#include "agent/daemon/storage/volume.h"

#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/frame.h"
#include "base/file.h"
#include "base/names.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { LONGEST_TIMEOUT_SECONDS = 100, GRACE_SECONDS = 2, CALL_SECONDS = 120 };

/* JSON, by user: the `path` of a home that is not home_root/NAME. */
#define HOME_PATHS "home-paths"

struct volume folders = {"folder", "folders", "folders"}, homes = {"home", "homes", "homes", .next = &folders};
bool folders_use_groups;
static const char *ssh_key_file, *ssh_known_hosts;
static int64_t timeout_seconds, first_project;
static int parent_socket = -1; /* in a child of volume_run */

bool setting_acl_or_group(struct ctx *c, const char *value, void *target)
{
    *(bool *)target = text_equal(value, "group");
    return text_has_word("acl group", value) || fail(c, E_INVALID, "must be acl or group");
}

static bool setting_holds(struct ctx *c, const char *value, void *target)
{
    return text_has_word("homes scratch projects", value) ? setting_text(c, value, target)
                                                          : fail(c, E_INVALID, "must be homes, scratch or projects");
}

const struct setting volume_settings[] = {
    {"homes", "quota", setting_quota_backend, &homes.quota.backend, "none"},
    {"homes", "target", setting_text, &homes.quota.target, ""},
    {"folders", "root", setting_path, &folders.quota.root, ""},
    {"folders", "quota", setting_quota_backend, &folders.quota.backend, "none"},
    {"folders", "target", setting_text, &folders.quota.target, ""},
    {"folders", "members", setting_acl_or_group, &folders_use_groups, "acl"},
    {"storage", "ssh_key_file", setting_path, &ssh_key_file, ""},
    {"storage", "ssh_known_hosts", setting_path, &ssh_known_hosts, "/etc/ssh/ssh_known_hosts"},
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
    return volume_pulse(c)
        && (seconds ? process_run(c, argv, seconds, output) : process_run_to_end(c, argv, volume_pulse));
}

bool volumes_declare(struct ctx *c, const char *config_path, const struct setting **settings)
{
    enum { KEYS = 4 };
    struct volume *last = &folders;
    json_t *names, *each;
    size_t i;

    if (!config_section_names(c, config_path, "volume", &names))
        return false;

    struct setting *table = NEW(c, struct setting, KEYS * json_array_size(names) + 1);
    *settings = table;
    json_array_foreach (names, i, each) {
        const char *name = json_string_value(each), *section = CONCAT(c, "volume ", name);

        if (!name_is_valid(name) || text_has_word("home homes folder folders", name))
            return fail(c, E_INVALID, "%s: the name in [%s] must be " NAME_RULE ", other than home and folder.",
                        config_path, section);
        last = last->next = NEW(c, struct volume, 1);
        *last = (struct volume){name, section};
        *table++ = (struct setting){section, "root", setting_path, (void *)&last->quota.root, NULL};
        *table++ = (struct setting){section, "holds", setting_holds, (void *)&last->holds, NULL};
        *table++ = (struct setting){section, "quota", setting_quota_backend, (void *)&last->quota.backend, "none"};
        *table++ = (struct setting){section, "target", setting_text, (void *)&last->quota.target, ""};
    }
    return true;
}

static bool start_volume(struct ctx *c, struct volume *volume)
{
    volume->quota.timeout_seconds = (int)timeout_seconds;
    volume->quota.run = run_tool;
    volume->quota.ssh_key_file = ssh_key_file;
    volume->quota.ssh_known_hosts = ssh_known_hosts;
    for (const struct volume *other = &homes; other != volume; other = other->next)
        if (text_equal(other->quota.root, volume->quota.root))
            return fail(c, E_INVALID, "[%s] root must differ from %s.", volume->section,
                        other == &homes ? "[accounts] home_root" : text_format(c, "[%s] root", other->section));
    if (text_starts(volume->quota.target, "ssh://") && !*ssh_key_file)
        return fail(c, E_INVALID, "[%s] target is on another machine, so [storage] ssh_key_file must be set.",
                    volume->section);
    return !volume->quota.backend->needs_target || *volume->quota.target
        || fail(c, E_INVALID, "[%s] target must be set for quota = %s.", volume->section, volume->quota.backend->name);
}

bool volumes_start(struct ctx *c)
{
    homes.quota.root = config.home_root;
    if (timeout_seconds > LONGEST_TIMEOUT_SECONDS)
        return fail(c, E_INVALID, "[storage] timeout may be at most %ds.", LONGEST_TIMEOUT_SECONDS);
    for (struct volume *volume = &homes; volume; volume = volume->next)
        if (!start_volume(c, volume))
            return false;
    return true;
}

const struct volume *volume_of_home(struct ctx *c, const char *path)
{
    const char *slash = strrchr(path, '/');

    for (const struct volume *volume = &homes; volume && slash && name_is_usable(slash + 1); volume = volume->next)
        if (text_equal(volume->holds, homes.holds) && text_equal(quota_path(c, &volume->quota, slash + 1), path))
            return volume;
    return NULL;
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
    return record_lock(c, text_format(c, "%s-%s", volume->section, lane));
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
    for (*volume = &homes; *volume; *volume = (*volume)->next)
        if (text_equal(j_text(call->arguments, "kind"), (*volume)->kind))
            return true;
    return refuse(c, "the kind must be home or folder, or the name of a volume.");
}

/* A home that is on record stays where it was then, whatever the name service says later. */
static bool place_home(struct ctx *c, struct space *space)
{
    json_t *record = NULL;
    const char *path;

    if (space->dir.project) {
        if (!record_read_json(c, HOME_PATHS, space->name, &record))
            return false;
        path = j_text(record, "path");
    } else {
        const struct passwd *entry = getpwnam(space->name);
        path = entry && volume_of_home(c, entry->pw_dir) ? text_copy(c, entry->pw_dir) : NULL;
    }
    if (!path)
        return true;
    space->volume = volume_of_home(c, path);
    space->path = path;
    space->dir.name = strrchr(path, '/') + 1;
    return space->volume || refuse(c, "no volume in its config holds %s any more.", path);
}

bool space_named(struct ctx *c, const struct volume *volume, const char *name, struct space *space)
{
    *space = (struct space){volume, name, quota_path(c, &volume->quota, name), {name}};
    if (volume != &homes && volume != &folders)
        return refuse(c, "the kind must be home or folder.");
    return volume_check_is_set_up(c, volume) && record_read(c, volume->holds, name, &space->dir.project)
        && (volume == &folders || place_home(c, space));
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
    bool is_elsewhere = space->volume != &folders && !text_equal(space->path, quota_path(c, &homes.quota, space->name));

    if (is_elsewhere && !record_write_json(c, HOME_PATHS, space->name, OBJECT(c, {"path", J(space->path)})))
        return false;
    return record_write(c, space->volume->holds, space->name, space->dir.project);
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
