#include "agent/daemon/directory/adoption.h"

#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/clock.h"
#include "base/names.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>

#define unfit(c, ...) fail(c, E_FORBIDDEN, __VA_ARGS__)

enum { NOBODY_ID = 65534 };

static bool is_system_id(int64_t id)
{
    return id < FIRST_ORDINARY_ID || id == NOBODY_ID;
}

static bool check_name(struct ctx *c, const char *name)
{
    return (name_is_usable(name) || unfit(c, "has a name that is not " SITE_NAME_RULE))
        && (!text_has_word(config.reserved_names, name) || unfit(c, "has a name that [accounts] reserved_names lists"));
}

/* An id is what gives rights, whatever it is called. */
static bool check_uid(struct ctx *c, const char *name, uid_t uid)
{
    const char *services[] = {config.slurm_user, config.slurm_operator, config.portal_user, config.helper_user};
    const struct passwd *entry;

    if (is_system_id(uid))
        return unfit(c, "is a system user");
    for (size_t i = 0; i < COUNT(services); i++)
        if ((entry = getpwnam(services[i])) && entry->pw_uid == uid)
            return unfit(c, "runs Slurm or Gatehouse");
    entry = getpwuid(uid);
    return !entry || text_equal(entry->pw_name, name) || unfit(c, "has the same uid as %s", entry->pw_name);
}

/* The reserved name that has this gid, or NULL. Each is looked up once in a call. */
static const char *reserved_group(struct ctx *c, gid_t gid)
{
    static json_t *names;

    if (!names) {
        names = json_object();
        for (char **name = text_split(c, config.reserved_names, ' '); *name; name++) {
            const struct group *entry = getgrnam(*name);

            if (entry)
                j_set(names, text_format(c, "%u", entry->gr_gid), *name);
        }
    }
    return gid ? j_text(names, text_format(c, "%u", gid)) : "root";
}

static bool check_groups(struct ctx *c, const char *name)
{
    gid_t gids[MAX_USER_GROUPS];

    for (int count = lookup_gids(name, gids); count-- > 0;)
        if (reserved_group(c, gids[count]))
            return unfit(c, "is in the group %s, which [accounts] reserved_names lists as privileged",
                         reserved_group(c, gids[count]));
    return is_in_group(name, config.managed_group) || unfit(c, "is not in the managed group, %s", config.managed_group);
}

/* A job from the portal passes no login node, where PAM would turn them away. */
static bool check_has_not_expired(struct ctx *c, const char *name)
{
    const struct spwd *shadow = getspnam(name);

    return !shadow || shadow->sp_expire <= 0 || shadow->sp_expire > clock_now() / DAY
        || unfit(c, "has an account that has expired");
}

static bool check_is_recorded_alike(struct ctx *c, const char *kind, const char *name, int64_t id)
{
    int64_t recorded;

    return record_read(c, kind, name, &recorded)
        && (!recorded || recorded == id || unfit(c, "had the id %" PRId64 " when the agent recorded it", recorded));
}

static bool check_user(struct ctx *c, const char *name, int64_t *uid)
{
    if (!check_name(c, name))
        return false;
    if (!name[strspn(name, DIGITS)])
        return unfit(c, "has a name that Slurm's commands would take for a uid");

    const struct passwd *entry = getpwnam(name);
    if (!entry || !text_equal(entry->pw_name, name))
        return unfit(c, "is not a user on the agent's machine");
    bool is_shut_out = text_ends(entry->pw_shell, "/nologin") || text_ends(entry->pw_shell, "/false");
    *uid = entry->pw_uid;
    return check_uid(c, name, (uid_t)*uid) && (!is_shut_out || unfit(c, "has a shell that allows no login"))
        && check_has_not_expired(c, name) && check_groups(c, name) && check_is_recorded_alike(c, "users", name, *uid);
}

bool adoption_check_user(struct ctx *c, const char *name)
{
    return check_user(c, name, &(int64_t){0});
}

bool adoption_check_admin(struct ctx *c, const char *name)
{
    const struct passwd *entry = name_is_usable(name) ? getpwnam(name) : NULL;

    if (!entry || !text_equal(entry->pw_name, name))
        return unfit(c, "is not a user on the agent's machine");
    return check_uid(c, name, entry->pw_uid);
}

/* Leaving either of two accounts would take someone out of a Unix group that they share. */
static bool check_is_no_other_accounts(struct ctx *c, const char *account, const char *unix_group, int64_t gid)
{
    json_t *names = is_adopted_gid(c, gid) || !text_equal(account, unix_group) ? record_names(c, "groups") : NULL,
           *name;
    size_t i;

    json_array_foreach (names, i, name) {
        struct ctx step = ctx_child(c);
        int64_t recorded = 0;

        if (!ctx_return(c, &step, record_read(&step, "groups", json_string_value(name), &recorded)))
            return false;
        if (recorded == gid && !text_equal(json_string_value(name), account))
            return unfit(c, "would have the same Unix group as %s", json_string_value(name));
    }
    return true;
}

bool adoption_check_group(struct ctx *c, const char *account, const char *unix_group, int64_t *gid)
{
    bool is_namesake = text_equal(account, unix_group);
    int64_t recorded;

    *gid = 0;
    if (!check_name(c, account) || !record_read(c, "groups", account, &recorded))
        return false;

    const struct group *entry = getgrnam(unix_group);
    if (!entry)
        return is_namesake || unfit(c, "is given the Unix group %s, which does not exist", unix_group);
    *gid = entry->gr_gid;
    if (is_system_id(*gid) || reserved_group(c, (gid_t)*gid))
        return unfit(c, is_namesake ? "is also the name of a system group" : "is given a system group");
    entry = getgrnam(config.managed_group);
    if (entry && entry->gr_gid == *gid)
        return unfit(c, is_namesake ? "is the managed group" : "is given the managed group");
    return check_is_recorded_alike(c, "groups", account, *gid)
        && (recorded || check_is_no_other_accounts(c, account, unix_group, *gid));
}

static bool name_the_cause(struct ctx *c, const char *name)
{
    return c->error.code == E_FORBIDDEN && reword(c, "The agent refuses: %.40s %s.", name, c->error.message);
}

/* What the agent made stays recorded as made. */
static bool take_on(struct ctx *c, const char *kind, const char *adopted_ids, const char *name, int64_t id)
{
    int64_t recorded;

    return record_read(c, kind, name, &recorded)
        && (recorded || (record_write(c, adopted_ids, text_of_int(c, id), 1) && record_write(c, kind, name, id)));
}

bool adopt_user(struct ctx *c, const char *name)
{
    int64_t uid = 0;

    return (check_user(c, name, &uid) || name_the_cause(c, name)) && take_on(c, "users", ADOPTED_UIDS, name, uid);
}

bool adopt_group(struct ctx *c, const char *account, const char *unix_group)
{
    int64_t gid;

    if (!adoption_check_group(c, account, unix_group, &gid))
        return name_the_cause(c, account);
    if (!gid)
        return record_write(c, ADOPTED_ACCOUNTS, account, 1);
    return (text_equal(account, unix_group)
            || record_write_json(c, UNIX_GROUPS, account, OBJECT(c, {"name", J(unix_group)})))
        && take_on(c, "groups", ADOPTED_GIDS, account, gid);
}

bool adopt_admin(struct ctx *c, const char *name)
{
    return (adoption_check_admin(c, name) || name_the_cause(c, name)) && record_write(c, SIGN_IN_ONLY, name, 1);
}
