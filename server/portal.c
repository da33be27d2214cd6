#include "server/portal.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/feature.h"
#include "server/http/assets.h"
#include "server/http/router.h"
#include "server/http/site.h"
#include "server/http/template.h"

#include <grp.h>
#include <pwd.h>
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
    assets_load(c);
    task_register(&send_mail_task);
    if (!template_load(c))
        return false;
    for (const struct feature *const *feature = features; *feature; feature++) {
        if ((*feature)->routes && !router_add(c, (*feature)->routes))
            return false;
        for (const struct task_kind *const *kind = (*feature)->tasks; kind && *kind; kind++)
            task_register(*kind);
    }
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

bool portal_lock_data(struct ctx *c)
{
    int folder = file_own(c, open(portal.data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    if (folder < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot use the data folder %s", portal.data_folder);
    return flock(folder, LOCK_EX | LOCK_NB) == 0
        || fail(c, E_CONFLICT, "Another portal is using %s.", portal.data_folder);
}

static bool upgrade(struct ctx *c, const char *path, const struct embedded_file *scripts, bool create, bool copy_first)
{
    struct ctx step = ctx_child(c);

    return ctx_return(c, &step, db_open(&step, path, create) && db_migrate(&step, path, scripts, copy_first));
}

bool portal_open(struct ctx *c, bool create)
{
    if (!portal_become_data_owner(c))
        return false;
    if (!create && access(portal.database_path, F_OK) != 0)
        return fail(c, E_NOT_FOUND, "Cannot find %s (%m). `gatehouse init` makes it.", portal.database_path);
    return upgrade(c, portal.database_path, db_migrations, create, true)
        && upgrade(c, portal.mirror_path, db_mirror_migrations, true, false) && portal_connect(c);
}

bool portal_connect(struct ctx *c)
{
    return db_open(c, portal.database_path, false) && db_attach_read_only(c, portal.mirror_path, "mirror");
}
