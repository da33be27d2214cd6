/* Checks of storage and of the agent's secrets. What they make, they remove. */
#include "agent/daemon/health/health.h"

#include "agent/daemon/models/models.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/verbs.h"
#include "base/file.h"
#include "base/secret_file.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/acl.h>

/* The portal makes no name with a capital. */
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

/* Those that the agent writes to. */
static bool on_each_volume(struct ctx *c, struct call *call, volume_work *work)
{
    for (struct volume *volume = &homes; volume; volume = volume->next)
        if (*volume->quota.root && text_has_word("homes folders", volume->holds)
            && !volume_run(c, call, volume, "probe", work, volume))
            return false;
    return true;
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

    if (!record_read(c, "probes", probe->volume->section, &probe->dir.project) || !space_look(c, probe, &status))
        return false;
    if (status.st_mode && !(probe->dir.project && S_ISDIR(status.st_mode) && status.st_uid == 0))
        return refuse(c, "it did not make %s. Move that away.", probe->path);
    return probe->dir.project
        || (space_take_project(c, probe) && record_write(c, "probes", probe->volume->section, probe->dir.project));
}

static bool try_quota(struct ctx *c, struct call *call, void *state)
{
    const struct volume *volume = state;
    struct space probe = {volume, PROBE, quota_path(c, &volume->quota, PROBE), {PROBE}};

    if (!volume->quota.backend->set) {
        const char *earlier = j_text(call->result, "note");

        j_set(call->result, "note",
              text_format(c, "%s%sNo limit is enforced in %s, because [%s] quota is none.", or_empty(earlier),
                          earlier ? "\n" : "", volume->quota.root, volume->section));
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
                  volume->section, volume->quota.backend->name, volume->quota.root);
}

bool verb_health_quotas(struct ctx *c, struct call *call)
{
    return on_each_volume(c, call, try_quota);
}

static bool holds_acl(struct ctx *c, int fd, int users)
{
    struct buffer text = buffer_new(c);

    buffer_add(&text, "u::rwx,g::---,m::rwx,o::---");
    for (int i = 0; i < users; i++)
        buffer_format(&text, ",u:%" PRId64 ":r--", config.first_id + i);

    acl_t acl = acl_from_text(text.data);
    bool does = acl && acl_set_fd(fd, acl) == 0;
    acl_free(acl);
    return does;
}

struct acl_trial {
    const char *folder, *setting;
    int entries_per_member; /* a directory has its default ACL too */
};

static bool try_acl(struct ctx *c, struct call *call, void *state)
{
    enum { MOST_MEMBERS = 250 };
    const struct acl_trial *trial = state;
    const char *path = CONCAT(c, trial->folder, "/." PROBE "-acl");
    int fitting = 0;

    unlink(path);

    int fd = file_own(c, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot make a file in %s", trial->folder);
    for (int step = 128; step; step /= 2)
        if (holds_acl(c, fd, (fitting + step) * trial->entries_per_member))
            fitting += step;
    unlink(path);
    if (!fitting)
        return fail(c, E_UNAVAILABLE, "%s takes no POSIX ACL. Turn them on there, or set %s = group in agent.conf.",
                    trial->folder, trial->setting);
    if (fitting < MOST_MEMBERS / 2)
        j_set(call->result, "note",
              text_format(c, "An ACL in %s holds about %d people. For more, set %s = group in agent.conf.",
                          trial->folder, fitting, trial->setting));
    return true;
}

bool verb_health_acls(struct ctx *c, struct call *call)
{
    if (*folders.quota.root && !folders_use_groups
        && !volume_run(c, call, &folders, "probe", try_acl,
                       &(struct acl_trial){folders.quota.root, "[folders] members", 2}))
        return false;
    return !*models_config.cache || models_config.uses_groups
        || run_as(c, models_config.user, call, try_acl,
                  &(struct acl_trial){models_config.cache, "[models] readers", 1});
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
    return check_secrets_of(c, call, agent_settings) && check_secrets_of(c, call, model_settings)
        && check_secrets_of(c, call, volume_settings);
}
