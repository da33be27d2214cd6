/* Accounts in this machine's own /etc/passwd and /etc/group. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/home.h"
#include "agent/daemon/settings.h"
#include "base/process.h"

#include <grp.h>

enum { COMMAND_SECONDS = 30 };

static bool start(struct ctx *c)
{
    return getgrnam(config.managed_group)
        || fail(c, E_INVALID, "The managed group is missing. Run: groupadd --system %s", config.managed_group);
}

static bool add_group(struct ctx *c, const char *name, int64_t gid)
{
    return process_run(c, ARGV("groupadd", "--gid", text_of_int(c, gid), name), COMMAND_SECONDS, NULL);
}

static bool add_user(struct ctx *c, const char *name, int64_t uid)
{
    const char *id = text_of_int(c, uid);

    /* The password "*" matches nothing. sshd would take useradd's own "!" for a locked account. */
    return process_run(c,
                       ARGV("useradd", "--uid", id, "--gid", id, "--groups", config.managed_group, "--home-dir",
                            home_path(c, name), "--no-create-home", "--no-log-init", "--shell", config.shell,
                            "--password", "*", name),
                       COMMAND_SECONDS, NULL);
}

static bool add_member(struct ctx *c, const char *user, const char *group)
{
    return is_in_group(user, group) || process_run(c, ARGV("gpasswd", "--add", user, group), COMMAND_SECONDS, NULL);
}

static bool remove_member(struct ctx *c, const char *user, const char *group)
{
    return !j_includes(lookup_members(c, group), user)
        || process_run(c, ARGV("gpasswd", "--delete", user, group), COMMAND_SECONDS, NULL);
}

const struct account_backend local_accounts = {"local",
                                               start,
                                               .add_group = add_group,
                                               .add_user = add_user,
                                               .add_member = add_member,
                                               .remove_member = remove_member};
