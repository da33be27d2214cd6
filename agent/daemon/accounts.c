/* Verbs that make users, groups and memberships, in this machine's files and in Slurm. Each is safe to repeat. */
#include "agent/daemon/home.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/file.h"
#include "base/process.h"

#include <grp.h>
#include <pwd.h>
#include <sys/param.h>

enum { COMMAND_SECONDS = 30 };

static bool taken(struct ctx *c, const char *name)
{
    return fail(c, E_CONFLICT, "The name %s is already in use on the cluster.", name);
}

static bool check_free_in_slurm(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *name = j_text(call->arguments, "name");
    struct slurm_user user;
    bool is_account;

    return slurm_find_user(c, slurm, name, &user) && slurm_find_account(c, slurm, name, &is_account)
        && (!(user.exists || is_account) || taken(c, name));
}

/* Users and groups share one set of names, because each user has a group of their own. */
static bool check_free(struct ctx *c, struct call *call)
{
    int64_t user_id, group_id;
    const char *name;
    bool has_home;

    return call_name(c, call, "name", &name) && record_read(c, "users", name, &user_id)
        && record_read(c, "groups", name, &group_id) && home_exists(c, name, &has_home)
        && (!(user_id || group_id || has_home || getpwnam(name) || getgrnam(name)
              || text_has_word(config.reserved_names, name))
            || taken(c, name))
        && as_operator(c, call, check_free_in_slurm);
}

/* Whoever holds an id as a subordinate one, for containers, can become it. Lines read NAME:FIRST:COUNT. */
static bool is_subordinate(struct ctx *c, const char *path, int64_t id)
{
    struct bytes file = bytes_of("");
    int64_t first, count;

    if (!file_read(c, AT_FDCWD, path, 1 << 24, &file))
        return !recover_from(c, E_NOT_FOUND);
    for (char **line = text_split(c, file.data, '\n'); *line; line++) {
        char **parts = text_split(c, *line, ':');

        if (parts[1] && text_to_int(parts[1], &first) && text_to_int(parts[2], &count) && id >= first
            && id - first < count)
            return true;
    }
    return false;
}

/* Ids only rise, so that nobody inherits the files of someone who has left. */
static bool take_id(struct ctx *c, int64_t *id)
{
    if (!record_read(c, "counters", "last_id", id))
        return false;
    *id = MAX(*id + 1, config.first_id);
    while (*id <= config.last_id && (getpwuid((uid_t)*id) || getgrgid((gid_t)*id)))
        ++*id;
    if (*id > config.last_id)
        return refuse(c, "the ids from %" PRId64 " to %" PRId64 " are used up.", config.first_id, config.last_id);
    if (is_subordinate(c, "/etc/subuid", *id) || is_subordinate(c, "/etc/subgid", *id))
        return refuse(c, "its range of ids overlaps one in /etc/subuid or /etc/subgid.");
    return record_write(c, "counters", "last_id", *id);
}

/* Gives the id recorded for the name, recording a new one if the name is free everywhere. */
static bool claim(struct ctx *c, struct call *call, const char *kind, const char **name, int64_t *id)
{
    return call_name(c, call, "name", name) && record_read(c, kind, *name, id)
        && (*id || (check_free(c, call) && take_id(c, id) && record_write(c, kind, *name, *id)));
}

static bool ensure_unix_group(struct ctx *c, const char *name, int64_t gid)
{
    const struct group *entry = getgrnam(name);

    if (entry)
        return entry->gr_gid == gid || taken(c, name);
    return process_run(c, ARGV("groupadd", "--gid", text_format(c, "%" PRId64, gid), name), COMMAND_SECONDS, NULL);
}

static bool ensure_unix_user(struct ctx *c, const char *name, int64_t uid)
{
    const char *id = text_format(c, "%" PRId64, uid);

    /* The password "*" matches nothing. sshd would take useradd's own "!" for a locked account. */
    return getpwnam(name)
        || (ensure_unix_group(c, name, uid)
            && process_run(c,
                           ARGV("useradd", "--uid", id, "--gid", id, "--groups", config.managed_group, "--home-dir",
                                home_path(c, name), "--no-create-home", "--no-log-init", "--shell", config.shell,
                                "--password", "*", name),
                           COMMAND_SECONDS, NULL));
}

static bool ensure_user(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;
    int64_t uid;

    if (!claim(c, call, "users", &name, &uid) || !ensure_unix_user(c, name, uid)
        || !managed_user(c, name, ASK_NOW, &user) || !home_ensure(c, &user))
        return false;
    j_set(call->result, "uid", uid);
    j_set(call->result, "home", home_path(c, name));
    return true;
}

static bool add_account(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_ensure_account(c, slurm, j_text(call->arguments, "name"), config.parent_account,
                                config.default_shares);
}

static bool ensure_group(struct ctx *c, struct call *call)
{
    const char *name;
    int64_t gid;

    if (!claim(c, call, "groups", &name, &gid) || !ensure_unix_group(c, name, gid)
        || !as_operator(c, call, add_account))
        return false;
    j_set(call->result, "gid", gid);
    return true;
}

static bool add_association(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_ensure_association(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"));
}

static bool ensure_member(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name, *group;
    gid_t gid;

    return call_name(c, call, "user", &name) && call_name(c, call, "group", &group)
        && managed_user(c, name, ASK_NOW, &user) && managed_group(c, group, &gid)
        && (is_in_group(name, group) || process_run(c, ARGV("gpasswd", "--add", name, group), COMMAND_SECONDS, NULL))
        && as_operator(c, call, add_association);
}

static bool remove_association(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_remove_association(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"));
}

/* The Unix group goes first, since jobs can hold up the rest for days. */
static bool remove_member(struct ctx *c, struct call *call)
{
    const char *name, *group;
    gid_t gid;

    return call_name(c, call, "user", &name) && call_name(c, call, "group", &group) && managed_ever(c, name)
        && managed_group(c, group, &gid)
        && (!is_in_group(name, group)
            || process_run(c, ARGV("gpasswd", "--delete", name, group), COMMAND_SECONDS, NULL))
        && as_operator(c, call, remove_association);
}

static const struct verb verbs[] = {
    {"name.check", check_free},
    {"user.ensure", ensure_user, "accounts"},
    {"group.ensure", ensure_group, "accounts"},
    {"member.ensure", ensure_member, "accounts"},
    {"member.remove", remove_member, "accounts"},
    {0},
};

const struct module accounts_module = {verbs};
