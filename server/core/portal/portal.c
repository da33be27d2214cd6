#include "server/core/portal/portal.h"

#include "agent/client.h"
#include "base/file.h"
#include "base/log.h"
#include "db/changes.h"
#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/core/http/router.h"
#include "server/core/http/scopes.h"
#include "server/core/http/site.h"
#include "server/core/http/template.h"
#include "server/core/portal/feature.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>

struct portal portal = {.config_path = "/etc/gatehouse/gatehouse.conf"};

static const char *clock_file;

static const struct setting portal_settings[] = {
    {"site", "data_folder", setting_path, &portal.data_folder, "/var/lib/gatehouse"},
    {"testing", "clock_file", setting_path, &clock_file, ""},
    {0},
};

bool portal_assemble(struct ctx *c)
{
    scope_register(&read_scope);
    if (!template_load(c))
        return false;
    for (const struct feature *const *feature = features; *feature; feature++) {
        if ((*feature)->routes && !router_add(c, (*feature)->routes))
            return false;
        for (const struct task_kind *const *kind = (*feature)->tasks; kind && *kind; kind++)
            task_register(*kind);
        for (const struct scope *const *scope = (*feature)->scopes; scope && *scope; scope++)
            scope_register(*scope);
    }
    scope_register(&admin_scope);
    return true;
}

const struct setting *const *portal_setting_tables(struct ctx *c)
{
    const struct setting *shared[] = {site_settings, portal_settings, agent_client_settings, mail_settings,
                                      slack_settings};
    size_t count = 0;

    while (features[count])
        count++;
    const struct setting **tables =
        memcpy(NEW(c, const struct setting *, COUNT(shared) + count + 1), shared, sizeof shared);
    count = COUNT(shared);
    for (const struct feature *const *feature = features; *feature; feature++)
        if ((*feature)->settings)
            tables[count++] = (*feature)->settings;
    return tables;
}

bool portal_read_config(struct ctx *c)
{
    if (!config_read(c, portal.config_path, portal_setting_tables(c)))
        return c->error.code == E_NOT_FOUND && reword(c, "%s. `gatehouse init` makes it.", c->error.message);
    portal.database_path = text_format(c, "%s/gatehouse.db", portal.data_folder);
    portal.mirror_path = text_format(c, "%s/mirror.db", portal.data_folder);
    return !*clock_file || clock_follow_file(c, clock_file);
}

bool portal_become_data_owner(struct ctx *c)
{
    struct stat folder;

    umask(077);
    if (stat(portal.data_folder, &folder) != 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot use the data folder %s", portal.data_folder);
    if (geteuid() != 0 || folder.st_uid == 0)
        return true;
    const struct passwd *owner = getpwuid(folder.st_uid);
    gid_t gid = owner ? owner->pw_gid : folder.st_gid;
    return ((owner ? initgroups(owner->pw_name, gid) : setgroups(0, NULL)) == 0 && setgid(gid) == 0
            && setuid(folder.st_uid) == 0)
        || fail_errno(c, E_UNAVAILABLE, "Cannot become the owner of %s", portal.data_folder);
}

static bool has_lock;

static void forget_lock(void *unused)
{
    has_lock = false;
}

bool portal_lock_data(struct ctx *c)
{
    if (has_lock)
        return true;

    int folder = file_own(c, open(portal.data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot use the data folder %s", portal.data_folder);
    if (flock(folder, LOCK_EX | LOCK_NB) != 0)
        return fail(c, E_CONFLICT, "Another portal is using %s.", portal.data_folder);
    has_lock = true;
    arena_defer(&c->arena, forget_lock, NULL);
    return true;
}

static bool lock_and_migrate(struct ctx *c, const char *path, const struct embedded_file *scripts, bool create)
{
    bool is_current;

    return db_open(c, path, create) && db_is_current(c, scripts, &is_current)
        && (is_current || portal_lock_data(c)
            || reword(c, "%s must be upgraded, and an older portal is still using it. Restart the portal first.", path))
        && db_migrate(c, path, scripts, true);
}

static bool upgrade(struct ctx *c, const char *path, const struct embedded_file *scripts, bool create)
{
    struct ctx step = ctx_child(c);

    return ctx_return(c, &step, lock_and_migrate(&step, path, scripts, create));
}

const char *portal_damaged_mirror_path(struct ctx *c)
{
    return CONCAT(c, portal.mirror_path, ".damaged");
}

bool portal_set_mirror_aside(struct ctx *c, const char *damage)
{
    log_warning("%s is damaged, so it is set aside and made anew: %s", portal.mirror_path, damage);
    return rename(portal.mirror_path, portal_damaged_mirror_path(c)) == 0 || errno == ENOENT
        || fail_errno(c, E_UNAVAILABLE, "Cannot move %s", portal.mirror_path);
}

/* The log of an earlier mirror must not be applied to the new one. */
static bool replace_mirror(struct ctx *c, const char *damage)
{
    if (!portal_lock_data(c))
        return reword(
            c, "%s is missing or damaged. The running portal makes it anew: try again in a moment, or restart it.",
            portal.mirror_path);
    if (damage && !portal_set_mirror_aside(c, damage))
        return false;
    unlink(CONCAT(c, portal.mirror_path, "-wal"));
    unlink(CONCAT(c, portal.mirror_path, "-shm"));
    return upgrade(c, portal.mirror_path, db_mirror_migrations, true);
}

static bool open_mirror(struct ctx *c)
{
    const char *damage = NULL;

    if (access(portal.mirror_path, F_OK) == 0) {
        if (upgrade(c, portal.mirror_path, db_mirror_migrations, false))
            return true;
        if (!db_has_met_damage())
            return false;
        damage = recover(c).message;
    }
    struct ctx step = ctx_child(c);
    return ctx_return(c, &step, replace_mirror(&step, damage));
}

bool portal_open(struct ctx *c, bool create)
{
    if (!portal_become_data_owner(c))
        return false;
    if (!create && access(portal.database_path, F_OK) != 0)
        return fail(c, E_NOT_FOUND, "Cannot find %s (%m). `gatehouse init` makes it.", portal.database_path);
    db_share_changes(c, CONCAT(c, portal.data_folder, "/changes"));
    return upgrade(c, portal.database_path, db_migrations, create) && open_mirror(c) && portal_connect(c)
        && db_script(c, ""); /* which attaches the mirror */
}

bool portal_connect(struct ctx *c)
{
    if (!db_open(c, portal.database_path, false))
        return false;
    db_declare_views(c, server_sql);
    db_attach_later(c, portal.mirror_path, "mirror");
    return true;
}

bool portal_run_script(struct ctx *c, const char *path)
{
    for (const struct embedded_file *file = server_sql; file->name; file++)
        if (text_equal(file->name, path))
            return db_script(c, file->content.data);
    return fail(c, E_INTERNAL, "There is no script %s.", path);
}

bool portal_add_views(struct ctx *c)
{
    return db_make_views(c, server_sql);
}

/* Limits on mail and the search for a lost job look a day back. */
bool setting_retention(struct ctx *c, const char *value, void *target)
{
    int64_t *seconds = target;

    *seconds = 0;
    if (text_equal(value, "forever") || (setting_duration(c, value, seconds) && *seconds >= 7 * DAY))
        return true;
    recover(c);
    return fail(c, E_INVALID, "must be \"forever\", or a length of time of 7d or more");
}
