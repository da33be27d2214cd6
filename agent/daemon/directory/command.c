/* Accounts that a program of the site's makes. docs/directory.md says what it must do. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/home.h"
#include "agent/daemon/settings.h"
#include "base/file.h"
#include "base/process.h"

enum { COMMAND_SECONDS = 50 };

static bool start(struct ctx *c)
{
    const char *path = config.account_command;
    struct stat status;
    int folder;

    if (!*path)
        return fail(c, E_INVALID, "[accounts] command must be set for backend = command.");
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return fail_errno(c, E_INVALID, "[accounts] command cannot be run: %s", path);
    if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return fail(c, E_INVALID, "%s must belong to root and be writable by root alone.", path);
    return open_root_folder(c, file_parent(c, path), &folder);
}

#define RUN(c, ...) process_run(c, ARGV(config.account_command, __VA_ARGS__), COMMAND_SECONDS, NULL)

static bool reach(struct ctx *c)
{
    return RUN(c, "check");
}

static bool add_group(struct ctx *c, const char *name, int64_t gid)
{
    return RUN(c, "add-group", name, text_of_int(c, gid));
}

static bool add_user(struct ctx *c, const char *name, int64_t uid)
{
    return RUN(c, "add-user", name, text_of_int(c, uid), home_path(c, name), config.shell, config.managed_group);
}

static bool add_member(struct ctx *c, const char *user, const char *group)
{
    return RUN(c, "add-member", user, group);
}

static bool remove_member(struct ctx *c, const char *user, const char *group)
{
    return RUN(c, "remove-member", user, group);
}

const struct account_backend command_accounts = {"command",
                                                 start,
                                                 reach,
                                                 .add_group = add_group,
                                                 .add_user = add_user,
                                                 .add_member = add_member,
                                                 .remove_member = remove_member};
