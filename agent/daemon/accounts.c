/* Verbs that make users, groups and memberships, through the account back end and in Slurm. Each is safe to repeat. */
#include "agent/daemon/directory/adoption.h"
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/ids.h"
#include "agent/daemon/home.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/verbs.h"
#include "base/names.h"
#include "slurm/member_limits.h"

#include <grp.h>
#include <pwd.h>

/* A kind of record: how far news of a new user has come from the directory. */
#define ARRIVALS "arrivals"
/* The id of a name whose making was given up, so that each new try takes no other. */
#define RESERVED_IDS "reserved-ids"
/* For each user, by account: the associations that they had when they were last removed from it. */
#define FORMER_ASSOCIATIONS "former-associations"
enum arrival { KNOWN_TO_SLURM, ASKED_FOR, KNOWN_HERE };

static bool only_links(void)
{
    return !account_backend->add_user;
}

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
        && (!(is_account || (only_links() ? user.is_privileged : user.exists)) || taken(c, name));
}

static bool check_free_in_unix(struct ctx *c, const char *name)
{
    bool is_held = false, has_home;

    return (account_backend->holds ? account_backend->holds(c, name, 0, &is_held) : backend_reach(c))
        && home_exists(c, name, &has_home)
        && (!(is_held || has_home || getpwnam(name) || getgrnam(name)) || taken(c, name));
}

static bool is_made_by_site(const char *name)
{
    const struct passwd *entry = only_links() ? getpwnam(name) : NULL;

    return entry && text_equal(entry->pw_name, name) && is_in_group(name, config.managed_group);
}

/* Users and groups share one set of names, because each user has a group of their own. Where accounts are made
 * elsewhere, a name is free until it has been linked. */
bool verb_name_check(struct ctx *c, struct call *call)
{
    int64_t user_id, group_id, account;
    const char *name;

    j_set(call->result, "only_links", only_links());
    if (!call_name(c, call, "name", &name))
        return false;
    if (!name_is_valid(name) && !is_made_by_site(name))
        return refuse(c, "a new name must be " NAME_RULE ".");
    return record_read(c, "users", name, &user_id) && record_read(c, "groups", name, &group_id)
        && record_read(c, ADOPTED_ACCOUNTS, name, &account)
        && (!(user_id || group_id || account || text_has_word(config.reserved_names, name)) || taken(c, name))
        && (only_links() || check_free_in_unix(c, name)) && as_operator(c, call, check_free_in_slurm);
}

static bool link_user(struct ctx *c, struct call *call, const char *name)
{
    struct slurm_user in_slurm;

    if (!verb_name_check(c, call))
        return false;
    if (!getpwnam(name) || !is_in_group(name, config.managed_group))
        return fail(c, E_UNAVAILABLE, "Waiting for the user %s to be made in the site's directory, in the group %s.",
                    name, config.managed_group);

    const struct passwd *entry = getpwnam(name);
    if (entry && !volume_of_home(c, entry->pw_dir))
        return refuse(c, "the home of %s is not %s. Root can adopt them with gatehouse import.", name,
                      home_path(c, name));
    return operator_find_user(c, name, &in_slurm)
        && record_write(c, ARRIVALS, name, in_slurm.exists ? KNOWN_TO_SLURM : KNOWN_HERE) && adopt_user(c, name);
}

static bool link_group(struct ctx *c, const char *name)
{
    return getgrnam(name)
             ? adopt_group(c, name, name)
             : fail(c, E_UNAVAILABLE, "Waiting for the group %s to be made in the site's directory.", name);
}

/* The home comes before the user. If it cannot be made, nothing is left, and the name is free again. */
static bool begin_home(struct ctx *c, const char *name, int64_t uid)
{
    bool has_home;

    if (home_begin(c, name))
        return true;

    struct error error = recover(c);
    if (home_exists(c, name, &has_home) && !has_home
        && !(home_forget(c, name) && record_remove(c, ARRIVALS, name) && record_remove(c, "users", name)
             && record_write(c, RESERVED_IDS, name, uid)))
        return false;
    recover(c);
    return fail(c, error.code, "%s", error.message);
}

/* The next three give the id recorded for the name, recording one first if the name is free. */
static bool claim_new(struct ctx *c, const char *kind, const char *name, int64_t *id)
{
    return record_read(c, RESERVED_IDS, name, id) && (*id || ids_take(c, id)) && record_remove(c, RESERVED_IDS, name)
        && record_write(c, kind, name, *id);
}

static bool claim_user(struct ctx *c, struct call *call, const char *name, int64_t *uid)
{
    if (!record_read(c, "users", name, uid))
        return false;
    if (*uid)
        return true;
    if (only_links())
        return link_user(c, call, name) && record_read(c, "users", name, uid);
    return verb_name_check(c, call)
        && (account_backend == &local_accounts || record_write(c, ARRIVALS, name, ASKED_FOR))
        && claim_new(c, "users", name, uid) && begin_home(c, name, *uid);
}

static bool claim_group(struct ctx *c, struct call *call, const char *name, int64_t *gid)
{
    int64_t is_adopted_account;

    if (!record_read(c, "groups", name, gid) || !record_read(c, ADOPTED_ACCOUNTS, name, &is_adopted_account))
        return false;
    if (*gid || is_adopted_account)
        return true;
    if (!verb_name_check(c, call))
        return false;
    if (only_links())
        return link_group(c, name) && record_read(c, "groups", name, gid);
    return claim_new(c, "groups", name, gid);
}

static bool ensure_unix_group(struct ctx *c, const char *name, int64_t gid)
{
    const struct group *entry = getgrnam(name);

    if (entry)
        return entry->gr_gid == gid || taken(c, name);
    return only_links() ? backend_fail_unresolved(c, "group", name) : account_backend->add_group(c, name, gid);
}

/* Somebody else decided what an adopted user's entry holds, so the agent cannot make it again. */
static bool ensure_unix_user(struct ctx *c, const char *name, int64_t uid)
{
    int64_t arrival;

    if (!getpwnam(name) && !is_adopted_uid(c, uid) && !only_links()
        && !(ensure_unix_group(c, name, uid) && account_backend->add_user(c, name, uid)))
        return false;
    if (!record_read(c, ARRIVALS, name, &arrival))
        return false;
    return arrival != ASKED_FOR
        || (is_in_group(name, config.managed_group) ? record_write(c, ARRIVALS, name, KNOWN_HERE)
                                                    : backend_fail_unresolved(c, "user", name));
}

bool verb_user_ensure(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;
    int64_t uid;

    if (!call_name(c, call, "name", &name) || !claim_user(c, call, name, &uid) || !ensure_unix_user(c, name, uid)
        || !managed_user(c, name, ASK_NOW, &user))
        return false;

    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return backend_fail_unresolved(c, "user", name);
    j_set(call->result, "uid", uid);
    j_set(call->result, "home", entry->pw_dir);
    if (!is_adopted_uid(c, uid))
        return home_ensure(c, &user);
    return !only_links() || !volume_of_home(c, j_text(call->result, "home")) || home_link(c, &user);
}

bool verb_user_recorded(struct ctx *c, struct call *call)
{
    const char *name;
    int64_t uid;

    if (!call_name(c, call, "name", &name) || !record_read(c, "users", name, &uid))
        return false;
    j_set(call->result, "is_recorded", (bool)uid);
    return true;
}

static bool add_account(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_ensure_account(c, slurm, j_text(call->arguments, "name"), config.parent_account,
                                config.default_shares);
}

/* The gid is 0 for an account that has no Unix group. */
bool verb_group_ensure(struct ctx *c, struct call *call)
{
    const char *name, *unix_group;
    int64_t gid;

    if (!call_name(c, call, "name", &name) || !claim_group(c, call, name, &gid)
        || !unix_group_name(c, name, &unix_group) || !(!gid || ensure_unix_group(c, unix_group, gid))
        || !as_operator(c, call, add_account))
        return false;
    j_set(call->result, "gid", gid);
    return true;
}

static bool add_association(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *user = j_text(call->arguments, "user"), *group = j_text(call->arguments, "group");
    const json_t *former = j_get(call->arguments, "former");

    return (!former || slurm_restore_member_limits(c, slurm, user, group, former))
        && slurm_ensure_association(c, slurm, user, group);
}

static bool add_first_association(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return add_association(c, call, slurm) && slurm_keep_user_if_resolved(c, slurm, j_text(call->arguments, "user"));
}

static bool ensure_unix_member(struct ctx *c, const char *name, const char *account)
{
    struct unix_group found;

    if (!managed_group(c, account, &found))
        return false;

    const char *group = found.name;
    if (!group)
        return true;
    if (!only_links())
        return account_backend->add_member(c, name, group);
    return is_in_group(name, group)
        || fail(c, E_UNAVAILABLE, "Waiting for %s to be put in the group %s in the site's directory.", name, group);
}

/* Limits come from the agent's own record, never from the caller. */
static bool join_account(struct ctx *c, const char *name, const char *group, bool is_first)
{
    struct call join = {OBJECT(c, {"user", J(name)}, {"group", J(group)}), j_object(c), -1};
    json_t *former;

    if (!record_read_json(c, FORMER_ASSOCIATIONS, name, &former))
        return false;
    if (json_object_get(former, group))
        j_set(join.arguments, "former", json_object_get(former, group));
    if (!as_operator(c, &join, is_first ? add_first_association : add_association))
        return false;
    return json_object_del(former, group) != 0 || record_write_json(c, FORMER_ASSOCIATIONS, name, former);
}

bool verb_member_ensure(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name, *group;
    int64_t arrival;

    if (!call_name(c, call, "user", &name) || !call_name(c, call, "group", &group)
        || !managed_user(c, name, ASK_NOW, &user) || !ensure_unix_member(c, name, group)
        || !record_read(c, ARRIVALS, name, &arrival))
        return false;
    return join_account(c, name, group, arrival != KNOWN_TO_SLURM)
        && (arrival == KNOWN_TO_SLURM || record_write(c, ARRIVALS, name, KNOWN_TO_SLURM));
}

static bool remove_association(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_remove_association(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"));
}

static bool read_limits(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    json_t *associations;

    if (!slurm_read_member_limits(c, slurm, j_text(call->arguments, "user"), j_text(call->arguments, "group"),
                                  &associations))
        return false;
    j_set(call->result, "associations", associations);
    return true;
}

/* The member's own limits are on disk before Slurm drops them. A block is not lifted meanwhile, or its zeros would
 * be kept here as their limits, with no record left of the true ones. */
static bool leave_account(struct ctx *c, struct call *call, const char *name, const char *group)
{
    struct call read = {call->arguments, j_object(c), -1};
    json_t *former;

    if (!record_lock(c, "blocks") || !as_operator(c, &read, read_limits)
        || !record_read_json(c, FORMER_ASSOCIATIONS, name, &former))
        return false;
    if (!json_array_size(j_get(read.result, "associations")))
        return true;
    j_set(former, group, j_get(read.result, "associations"));
    return record_write_json(c, FORMER_ASSOCIATIONS, name, former) && as_operator(c, call, remove_association);
}

static bool remove_unix_member(struct ctx *c, const char *name, const char *account)
{
    struct unix_group group;

    if (only_links())
        return true;
    return managed_group(c, account, &group) && (!group.name || account_backend->remove_member(c, name, group.name));
}

/* Jobs can hold up Slurm's half for days, and an outage the other, so each is tried whatever becomes of the other. */
bool verb_member_remove(struct ctx *c, struct call *call)
{
    const char *name, *group;

    if (!call_name(c, call, "user", &name) || !call_name(c, call, "group", &group) || !managed_ever(c, name)
        || !managed_account(c, group))
        return false;

    struct ctx in_unix = ctx_child(c);
    bool has_left_unix = remove_unix_member(&in_unix, name, group);
    bool has_left_slurm = leave_account(c, call, name, group);
    return ctx_return(c, &in_unix, has_left_unix) && has_left_slurm;
}
