#include "agent/daemon/managed.h"

#include "agent/daemon/directory/backend.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/clock.h"

#include <grp.h>
#include <pwd.h>

static bool is_adopted(struct ctx *c, const char *kind, int64_t id)
{
    struct ctx step = ctx_child(c);
    int64_t mark;
    bool is_marked = record_read(&step, kind, text_of_int(&step, id), &mark) && mark;

    ctx_close(&step);
    return is_marked;
}

bool is_adopted_uid(struct ctx *c, int64_t uid)
{
    return is_adopted(c, ADOPTED_UIDS, uid);
}

bool is_adopted_gid(struct ctx *c, int64_t gid)
{
    return is_adopted(c, ADOPTED_GIDS, gid);
}

static bool is_in_range(int64_t id)
{
    return id >= config.first_id && id <= config.last_id;
}

bool is_uid_of_a_user(struct ctx *c, int64_t uid)
{
    return is_in_range(uid) || is_adopted_uid(c, uid);
}

/* What a directory does not show may only be out of reach. This machine's own files never are. */
static bool may_be_outage(void)
{
    return account_backend != &local_accounts;
}

static bool check_is_in_managed_group(struct ctx *c, const char *name)
{
    if (is_in_group(name, config.managed_group))
        return true;
    if (may_be_outage() && !(getpwnam(name) && getgrnam(config.managed_group)))
        return backend_fail_unresolved(c, "group", config.managed_group);
    if (!backend_reach(c))
        return false;
    return refuse(c, "%s is not in the group %s.", name, config.managed_group);
}

/* A key of someone in sudo or docker is as good as root. */
static bool check_groups_give_no_rights(struct ctx *c, const char *name)
{
    gid_t gids[MAX_USER_GROUPS];

    for (int count = lookup_gids(name, gids); count-- > 0;) {
        const struct group *entry = getgrgid(gids[count]);

        if (entry && text_has_word(config.reserved_names, entry->gr_name)
            && !text_equal(entry->gr_name, config.managed_group))
            return refuse(c, "%s is in the privileged group %s.", name, entry->gr_name);
    }
    return true;
}

/* Notes that Slurm is being asked about them now, unless it has been within a minute. */
static bool was_just_asked_about(struct ctx *c, const char *name)
{
    struct ctx locked = ctx_child(c);
    int64_t asked_at = 0;
    bool is_recent = record_lock(&locked, "unprivileged") && record_read(&locked, "asked-about", name, &asked_at)
                  && clock_now() - asked_at < MINUTE;

    if (!is_recent && !record_write(&locked, "asked-about", name, clock_now()))
        recover(&locked);
    ctx_close(&locked);
    return is_recent;
}

/* So is a token or a key of a Slurm Administrator. */
static bool check_unprivileged(struct ctx *c, const char *name, enum privilege_check check)
{
    struct slurm_user user;
    int64_t confirmed_at;

    if (!record_read(c, "unprivileged", name, &confirmed_at))
        return false;
    int64_t age = clock_now() - confirmed_at;
    if (check == ASK_EACH_MINUTE && age < MINUTE)
        return true;
    /* One call in a minute asks, and the others do not wait with it for a Slurm that may hang. */
    if (check == ASK_EACH_MINUTE && age < HOUR && was_just_asked_about(c, name))
        return true;
    if (!operator_find_user(c, name, &user)) {
        bool last_answer_holds = check != ASK_NOW && age < HOUR;
        if (last_answer_holds)
            recover(c);
        return last_answer_holds;
    }

    struct ctx locked = ctx_child(c);
    if (!ctx_return(c, &locked,
                    record_lock(&locked, "unprivileged")
                        && record_write(&locked, "unprivileged", name, user.is_privileged ? 0 : clock_now())))
        return false;
    if (user.is_privileged)
        return refuse(c, "%s is an Operator or an Administrator in Slurm.", name);
    return true;
}

bool is_exempt(struct ctx *c, const char *name)
{
    if (!getpwnam(name))
        return false;
    if (check_is_in_managed_group(c, name) && check_groups_give_no_rights(c, name))
        return false;
    return recover(c).code == E_FORBIDDEN; /* an outage exempts nobody */
}

static bool is_service_user(const char *name)
{
    return text_equal(name, config.slurm_user) || text_equal(name, config.portal_user)
        || text_equal(name, config.helper_user);
}

bool managed_user(struct ctx *c, const char *name, enum privilege_check check, struct managed_user *user)
{
    int64_t recorded;

    if (!record_read(c, "users", name, &recorded))
        return false;
    const struct passwd *entry = getpwnam(name);
    if (recorded && !entry && may_be_outage())
        return backend_fail_unresolved(c, "user", name);
    bool is_as_recorded = entry && entry->pw_uid == recorded;
    if (!is_as_recorded || !is_uid_of_a_user(c, recorded) || is_service_user(name))
        return refuse(c, "it does not manage the user %s.", name);
    *user = (struct managed_user){name, entry->pw_uid, entry->pw_gid};
    return check_is_in_managed_group(c, name) && check_groups_give_no_rights(c, name)
        && check_unprivileged(c, name, check);
}

bool managed_ever(struct ctx *c, const char *name)
{
    int64_t recorded;

    if (!record_read(c, "users", name, &recorded))
        return false;
    if (!recorded)
        return refuse(c, "it does not manage the user %s.", name);
    return true;
}

bool unix_group_name(struct ctx *c, const char *account, const char **name)
{
    json_t *record;

    if (!record_read_json(c, UNIX_GROUPS, account, &record))
        return false;
    *name = j_text(record, "name") ? j_text(record, "name") : account;
    return true;
}

bool managed_group(struct ctx *c, const char *account, struct unix_group *group)
{
    int64_t recorded;

    *group = (struct unix_group){0};
    if (!record_read(c, "groups", account, &recorded))
        return false;
    if (!recorded)
        return managed_account(c, account);
    if (!unix_group_name(c, account, &group->name))
        return false;

    const struct group *entry = getgrnam(group->name);
    if (!entry && may_be_outage())
        return backend_fail_unresolved(c, "group", group->name);
    if (!entry || entry->gr_gid != recorded || !(is_in_range(recorded) || is_adopted_gid(c, recorded)))
        return refuse(c, "it does not manage the group %s.", group->name);
    group->gid = entry->gr_gid;
    return true;
}

bool managed_account(struct ctx *c, const char *name)
{
    int64_t gid, is_adopted_alone;

    if (!record_read(c, "groups", name, &gid) || !record_read(c, ADOPTED_ACCOUNTS, name, &is_adopted_alone))
        return false;
    if (!gid && !is_adopted_alone)
        return refuse(c, "it does not manage the group %s.", name);
    return true;
}
