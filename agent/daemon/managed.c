#include "agent/daemon/managed.h"

#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/clock.h"

#include <grp.h>
#include <pwd.h>

static bool is_recorded_id(int64_t recorded, int64_t id)
{
    return id == recorded && id >= config.first_id && id <= config.last_id;
}

bool is_in_group(const char *username, const char *group)
{
    const struct group *entry = getgrnam(group);
    gid_t groups[1024];
    int count = COUNT(groups);

    if (!entry)
        return false;
    gid_t wanted = entry->gr_gid;
    if (getgrouplist(username, (gid_t)-1, groups, &count) < 0)
        return false;
    while (count-- > 0)
        if (groups[count] == wanted)
            return true;
    return false;
}

/* A token or a key of a Slurm Administrator is as good as root. */
static bool check_unprivileged(struct ctx *c, const char *name, enum privilege_check check)
{
    struct slurm_user user;
    int64_t confirmed_at;

    if (!record_read(c, "unprivileged", name, &confirmed_at))
        return false;
    int64_t age = clock_now() - confirmed_at;
    if (check == ASK_EACH_MINUTE && age < MINUTE)
        return true;
    if (!operator_find_user(c, name, &user))
        return check != ASK_NOW && age < HOUR && recover(c).code;

    struct ctx locked = ctx_child(c);
    if (!ctx_return(c, &locked,
                    record_lock(&locked, "unprivileged")
                        && record_write(&locked, "unprivileged", name, user.is_privileged ? 0 : clock_now())))
        return false;
    return !user.is_privileged || refuse(c, "%s is an Operator or an Administrator in Slurm.", name);
}

bool managed_user(struct ctx *c, const char *name, enum privilege_check check, struct managed_user *user)
{
    int64_t recorded;

    if (!record_read(c, "users", name, &recorded))
        return false;
    const struct passwd *entry = getpwnam(name);
    if (!entry || !is_recorded_id(recorded, entry->pw_uid) || text_equal(name, config.slurm_user)
        || text_equal(name, config.portal_user) || text_equal(name, config.helper_user))
        return refuse(c, "it does not manage the user %s.", name);
    *user = (struct managed_user){name, entry->pw_uid, entry->pw_gid};
    return (is_in_group(name, config.managed_group)
            || refuse(c, "%s is not in the group %s.", name, config.managed_group))
        && check_unprivileged(c, name, check);
}

bool managed_ever(struct ctx *c, const char *name)
{
    int64_t recorded;

    return record_read(c, "users", name, &recorded) && (recorded || refuse(c, "it does not manage the user %s.", name));
}

bool managed_group(struct ctx *c, const char *name, gid_t *gid)
{
    int64_t recorded;

    if (!record_read(c, "groups", name, &recorded))
        return false;
    const struct group *entry = getgrnam(name);
    if (!entry || !is_recorded_id(recorded, entry->gr_gid))
        return refuse(c, "it does not manage the group %s.", name);
    *gid = entry->gr_gid;
    return true;
}
