/* Checks of storage and of the agent's secrets. What they make, they remove. */
#include "agent/daemon/health/health.h"

#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"
#include "base/secret_file.h"

#include <limits.h>
#include <stdlib.h>

/* No user, group or folder can be called this, because their names have no capitals. */
#define PROBE "Gatehouse-probe"
#define PROBE_LIMIT_BYTES (INT64_C(1) << 30)

static bool try_root_rights(struct ctx *c, const char *path)
{
    struct stat status;
    int folder;

    if (!open_root_folder(c, path, &folder))
        return advise(c, "Run: install -d -o root -m 755 %s", path);
    unlinkat(folder, "." PROBE, 0);

    int fd = file_own(c, openat(folder, "." PROBE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    bool ok = (fd >= 0 || fail_errno(c, E_UNAVAILABLE, "Root cannot make a file in %s", path))
           && ((fstat(fd, &status) == 0 && status.st_uid == 0)
               || fail(c, E_UNAVAILABLE, "What root makes in %s does not belong to root.", path))
           && (fchown(fd, (uid_t)config.first_id, (gid_t)config.first_id) == 0
               || fail_errno(c, E_UNAVAILABLE, "Root cannot give a file in %s to a user", path));
    unlinkat(folder, "." PROBE, 0);
    return ok || advise(c, "Mount it read-write, and export it to this machine with no_root_squash.");
}

static bool on_each_volume(struct ctx *c, struct call *call, volume_work *work)
{
    return volume_run(c, call, &homes, "probe", work, &homes)
        && (!*folders.quota.root || volume_run(c, call, &folders, "probe", work, &folders));
}

static bool try_volume(struct ctx *c, struct call *call, void *volume)
{
    return try_root_rights(c, ((const struct volume *)volume)->quota.root);
}

bool verb_health_root_rights(struct ctx *c, struct call *call)
{
    return on_each_volume(c, call, try_volume);
}

/* sshd opens a key file as its user, and ignores it if anyone but root could have replaced it. */
static bool try_key_folder(struct ctx *c, struct call *call, void *unused)
{
    char *path = NEW(c, char, PATH_MAX);
    struct stat status;

    if (!realpath(config.key_folder, path))
        return fail(c, E_UNAVAILABLE, "The agent cannot find %s (%m). Run: install -d -m 755 %s", config.key_folder,
                    config.key_folder);
    for (const char *each = path; !text_equal(each, "/"); each = file_parent(c, each)) {
        if (stat(each, &status) != 0)
            return fail_errno(c, E_UNAVAILABLE, "The agent cannot look at %s", each);
        if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
            return fail(c, E_UNAVAILABLE,
                        "sshd will ignore the keys, because others than root can change %s. Run: chown root %s && "
                        "chmod go-w %s",
                        each, each, each);
        if (!(status.st_mode & S_IXOTH))
            return fail(c, E_UNAVAILABLE, "sshd cannot reach the keys through %s. Run: chmod o+x %s", each, each);
    }
    return try_root_rights(c, path);
}

bool verb_health_key_folder(struct ctx *c, struct call *call)
{
    return volume_run(c, call, &homes, "probe", try_key_folder, NULL);
}

static bool limit_probe(struct ctx *c, const struct quota_volume *volume, struct quota_dir *dir)
{
    return quota_make(c, volume, dir) && quota_set(c, volume, dir, (struct quota_amount){PROBE_LIMIT_BYTES})
        && quota_read(c, volume, dir, 1)
        && ((dir->is_read && llabs(dir->limit.bytes - PROBE_LIMIT_BYTES) <= volume->backend->granule_bytes)
            || fail(c, E_UNAVAILABLE, "A limit that was set in %s does not read back.", volume->root));
}

/* The probe keeps one project number, which is recorded apart from the homes and folders. */
static bool claim_probe(struct ctx *c, struct space *probe)
{
    struct stat status;

    if (!record_read(c, "probes", probe->volume->records, &probe->dir.project) || !space_look(c, probe, &status))
        return false;
    if (status.st_mode && !(probe->dir.project && S_ISDIR(status.st_mode) && status.st_uid == 0))
        return refuse(c, "it did not make %s. Move that away.", probe->path);
    return probe->dir.project
        || (space_take_project(c, probe) && record_write(c, "probes", probe->volume->records, probe->dir.project));
}

static bool try_quota(struct ctx *c, struct call *call, void *state)
{
    const struct volume *volume = state;
    struct space probe = {volume, quota_path(c, &volume->quota, PROBE), {PROBE}};

    if (!volume->quota.backend->set) {
        const char *earlier = j_text(call->result, "note");

        j_set(call->result, "note",
              text_format(c, "%s%sNo limit is enforced in %s, because [%s] quota is none.", or_empty(earlier),
                          earlier ? "\n" : "", volume->quota.root, volume->records));
        return true;
    }
    if (!claim_probe(c, &probe))
        return false;

    bool ok = limit_probe(c, &volume->quota, &probe.dir);
    if (access(probe.path, F_OK) == 0)
        ok = quota_remove(c, &volume->quota, &probe.dir) && ok;
    return ok
        || advise(c,
                  "See that [%s] quota in agent.conf (%s) is the file system of %s, that its tools are installed, "
                  "and that its quotas are turned on.",
                  volume->records, volume->quota.backend->name, volume->quota.root);
}

bool verb_health_quotas(struct ctx *c, struct call *call)
{
    return on_each_volume(c, call, try_quota);
}

static bool cannot_read(struct ctx *c, struct call *call, void *path)
{
    return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0
        || fail(c, E_UNAVAILABLE,
                "The portal's user can read %s, which only the agent may hold. Give it to another owner and group, "
                "or run: chmod go= %s",
                (const char *)path, (const char *)path);
}

static bool check_secrets_of(struct ctx *c, struct call *call, const struct setting *table)
{
    for (const struct setting *setting = table; setting && setting->key; setting++)
        if (secret_file_of(setting)
            && !(secret_file_check(c, setting, "root")
                 && run_as(c, config.portal_user, call, cannot_read, (void *)secret_file_of(setting))))
            return false;
    return true;
}

bool verb_health_secrets(struct ctx *c, struct call *call)
{
    return check_secrets_of(c, call, agent_settings) && check_secrets_of(c, call, model_settings);
}
