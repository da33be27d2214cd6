#include "slurm/accounts.h"

#include "base/names.h"
#include "base/process.h"
#include "slurm/commands.h"
#include "slurm/v38.h"

#include <unistd.h>

#define NO_UID "4294967294"

enum { LOOKS_FOR_USER = 20, LOOK_INTERVAL_MS = 100 };

/* Slurm answers a look-up that matches nothing with an empty list or with an error, by release. */
static bool list(struct ctx *c, const struct slurm *slurm, const char *path, const char *key, json_t **items)
{
    json_t *reply;
    bool ok = slurm_call(c, slurm, "GET", path, NULL, &reply);

    *items = j_get(reply, key);
    if (!ok)
        return recover_from(c, E_NOT_FOUND);
    return json_is_array(*items) || json_array_size(j_get(reply, "errors"))
        || fail(c, E_UNAVAILABLE, "Slurm's reply holds no list of %s.", key);
}

static bool is_privileged(const json_t *user)
{
    /* A list of words, or in v0.0.38 one word. */
    json_t *level = j_get(user, "administrator_level");
    const char *word = json_string_value(json_is_array(level) ? json_array_get(level, 0) : level);

    return !text_equal(word, "None") && !text_equal(word, "Not Set");
}

const char *slurm_user_in(struct ctx *c, const json_t *item)
{
    return name_as_resolved(c, or_empty(j_text(item, "user")));
}

bool slurm_find_user(struct ctx *c, const struct slurm *slurm, const char *name, struct slurm_user *user)
{
    json_t *users;

    if (!list(c, slurm, CONCAT(c, "slurmdb/user/", url_encode(c, name)), "users", &users))
        return false;
    bool exists = json_array_size(users) > 0;
    *user = (struct slurm_user){exists, exists && is_privileged(json_array_get(users, 0))};
    return true;
}

const char *slurm_users_path(const struct slurm *slurm)
{
    return is_v38(slurm) ? "slurmdb/users" : "slurmdb/users?with_coords=true";
}

json_t *slurm_read_user(struct ctx *c, const json_t *item)
{
    json_t *accounts = j_array(c), *account;
    size_t i;

    json_array_foreach (j_get(item, "coordinators"), i, account)
        j_push(accounts, j_text(account, "name"));
    return OBJECT(c, {"name", J(name_as_resolved(c, j_text(item, "name")))}, {"is_privileged", J(is_privileged(item))},
                  {"coordinates", J(accounts)});
}

bool slurm_find_account(struct ctx *c, const struct slurm *slurm, const char *name, bool *exists)
{
    json_t *accounts;

    if (!list(c, slurm, CONCAT(c, "slurmdb/account/", url_encode(c, name)), "accounts", &accounts))
        return false;
    *exists = json_array_size(accounts) > 0;
    return true;
}

const char *slurm_associations_path(struct ctx *c, const struct slurm *slurm)
{
    return text_format(c, "slurmdb/associations?cluster=%s", url_encode(c, slurm->cluster));
}

bool slurm_list_associations(struct ctx *c, const struct slurm *slurm, const char *kind, const char *name,
                             json_t **associations)
{
    return list(c, slurm, text_format(c, "%s&%s=%s", slurm_associations_path(c, slurm), kind, url_encode(c, name)),
                "associations", associations);
}

static bool is_default(const json_t *association)
{
    return j_bool(association, "is_default") || j_int(association, "is_default");
}

bool slurm_default_account(struct ctx *c, const struct slurm *slurm, const char *user, const char **account)
{
    json_t *associations, *association;
    size_t i;

    *account = NULL;
    if (!slurm_list_associations(c, slurm, "user", user, &associations))
        return false;
    json_array_foreach (associations, i, association)
        if (text_equal(slurm_user_in(c, association), user) && is_default(association))
            *account = j_text(association, "account");
    return true;
}

bool slurm_default_qos(struct ctx *c, const struct slurm *slurm, const char *user, const char *account,
                       const char **qos)
{
    json_t *associations, *association;
    size_t i;

    *qos = "normal";
    if (!slurm_list_associations(c, slurm, "user", user, &associations))
        return false;
    json_array_foreach (associations, i, association) {
        if (!text_equal(j_text(association, "account"), account) || !text_equal(slurm_user_in(c, association), user))
            continue;
        if (!text_is_empty(j_text(association, "default.qos")))
            *qos = j_text(association, "default.qos");
        else if (json_array_size(j_get(association, "qos")) == 1)
            *qos = j_join(c, j_get(association, "qos"), "");
    }
    return true;
}

static const char *this_cluster(struct ctx *c, const struct slurm *slurm)
{
    return text_format(c, "cluster=%s", slurm->cluster);
}

/* The user "" stands for the account's own association. */
static bool has_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account, bool *has)
{
    json_t *associations, *association;
    size_t i;

    if (!slurm_list_associations(c, slurm, "account", account, &associations))
        return false;
    *has = false;
    json_array_foreach (associations, i, association)
        *has = *has || text_equal(slurm_user_in(c, association), user);
    return true;
}

static bool confirm(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    bool has;

    return has_association(c, slurm, user, account, &has)
        && (has
            || fail(c, E_UNAVAILABLE, "Slurm accepted the change to the account %s, but does not list it.", account));
}

static bool post(struct ctx *c, const struct slurm *slurm, const char *path, json_t *new_body)
{
    return slurm_call(c, slurm, "POST", path, j_own(c, new_body), NULL);
}

static bool add_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent, int64_t shares)
{
    if (is_v38(slurm))
        return v38_add_account(c, slurm, name, parent, shares);
    return post(c, slurm, "slurmdb/accounts_association",
                json_pack("{s:{s:[s], s:[s], s:{s:s, s:I}}, s:{s:s, s:s}}", "association_condition", "clusters",
                          slurm->cluster, "accounts", name, "association", "parent", parent, "fairshare",
                          (json_int_t)shares, "account", "description", name, "organization", name));
}

bool slurm_ensure_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent,
                          int64_t shares)
{
    bool has;

    return has_association(c, slurm, "", name, &has)
        && (has || (add_account(c, slurm, name, parent, shares) && confirm(c, slurm, "", name)));
}

/* Slurm makes a new user's first account their default. */
static bool add_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    if (is_v38(slurm))
        return v38_add_association(c, slurm, user, account);
    return post(c, slurm, "slurmdb/users_association",
                json_pack("{s:{s:[s], s:[s], s:[s]}, s:{}}", "association_condition", "clusters", slurm->cluster,
                          "users", user, "accounts", account, "user"));
}

/* Slurm's database compares names without regard to case, so it cannot hold two that differ in nothing else. */
static bool check_has_no_namesake(struct ctx *c, const struct slurm *slurm, const char *user)
{
    json_t *users;

    if (!list(c, slurm, CONCAT(c, "slurmdb/user/", url_encode(c, user)), "users", &users))
        return false;

    const char *held = name_as_resolved(c, j_text(json_array_get(users, 0), "name"));
    return !held || text_equal(held, user)
        || fail(c, E_CONFLICT, "Slurm would take %s for its user %s, who is someone else.", user, held);
}

/* Where each member has associations for some partitions only, one without a partition would give a newcomer more than
 * any of them has. `partitions` is then set to those that they all have. */
static bool find_common_partitions(struct ctx *c, const struct slurm *slurm, const char *account, json_t **partitions)
{
    json_t *associations, *association, *users = j_object(c), *holders = j_object(c), *count;
    const char *partition;
    size_t i;

    *partitions = NULL;
    if (!slurm_list_associations(c, slurm, "account", account, &associations))
        return false;
    json_array_foreach (associations, i, association) {
        if (text_is_empty(j_text(association, "user")))
            continue;
        if (text_is_empty(partition = j_text(association, "partition")))
            return true;
        j_set(users, j_text(association, "user"), YES);
        j_set(holders, partition, j_key_int(holders, partition) + 1);
    }
    if (!json_object_size(users))
        return true;
    *partitions = j_array(c);
    json_object_foreach (holders, partition, count)
        if ((size_t)json_integer_value(count) == json_object_size(users))
            j_push(*partitions, partition);
    return json_array_size(*partitions)
        || fail(c, E_UNAVAILABLE,
                "The members of %s have no partition in common, so the portal cannot tell which to give."
                " Add the association with sacctmgr.",
                account);
}

bool slurm_ensure_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    json_t *partitions;
    bool has;

    if (!has_association(c, slurm, user, account, &has))
        return false;
    if (has)
        return true;
    if (!check_has_no_namesake(c, slurm, user) || !find_common_partitions(c, slurm, account, &partitions))
        return false;
    if (!partitions)
        return add_association(c, slurm, user, account) && confirm(c, slurm, user, account);
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "add", "user", CONCAT(c, "name=", user), this_cluster(c, slurm),
                          CONCAT(c, "account=", account), CONCAT(c, "partition=", j_join(c, partitions, ","))),
                     NULL)
        && confirm(c, slurm, user, account);
}

/* REST sets a user's default on every cluster at once. */
static bool set_default_account(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    return slurm_run(c, slurm,
                     ARGV("sacctmgr", "-i", "modify", "user", "where", text_format(c, "name=%s", user),
                          this_cluster(c, slurm), "set", text_format(c, "defaultaccount=%s", account)),
                     NULL);
}

static bool delete_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    if (is_v38(slurm) ? v38_delete_association(c, slurm, user, account)
                      : slurm_call(c, slurm, "DELETE",
                                   text_format(c, "%s&account=%s&user=%s", slurm_associations_path(c, slurm),
                                               url_encode(c, account), url_encode(c, user)),
                                   NULL, NULL))
        return true;
    if (!strstr(c->error.message, "Job(s)"))
        return false;
    recover(c);
    return fail(c, E_UNAVAILABLE, "%s still has jobs in %s. Slurm lets them leave the account once those have ended.",
                user, account);
}

bool slurm_remove_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    json_t *associations, *association;
    bool has = false, was_default = false;
    const char *other = NULL;
    size_t i;

    if (!slurm_list_associations(c, slurm, "user", user, &associations))
        return false;
    json_array_foreach (associations, i, association) {
        if (!text_equal(slurm_user_in(c, association), user))
            continue;
        if (text_equal(j_text(association, "account"), account)) {
            has = true;
            was_default = was_default || is_default(association);
        } else if (!other) {
            other = j_text(association, "account");
        }
    }
    if (!has)
        return true;
    return (!was_default || !other || set_default_account(c, slurm, user, other))
        && delete_association(c, slurm, user, account) && has_association(c, slurm, user, account, &has)
        && (!has || fail(c, E_UNAVAILABLE, "Slurm still lists %s in the account %s.", user, account));
}

/* slurmdbd tells the controller a moment after it has answered. `uid` stays NULL if it never does. */
static bool find_uid(struct ctx *c, const struct slurm *slurm, const char *user, const char **uid)
{
    const char *label = text_format(c, "UserName=%s(", user), *output;

    for (int look = 0; look < LOOKS_FOR_USER && !*uid; look++) {
        usleep(look ? LOOK_INTERVAL_MS * 1000 : 0);
        if (!slurm_run(c, slurm, ARGV("scontrol", "show", "assoc_mgr", CONCAT(c, "users=", user), "flags=users"),
                       &output))
            return false;
        if ((*uid = strcasestr(output, label)))
            *uid += strlen(label);
    }
    return true;
}

/* Deleting the user reaches every cluster, so someone who is on another loses only this one's associations. */
static bool take_off_cluster(struct ctx *c, const struct slurm *slurm, const char *user)
{
    const char *path = CONCAT(c, "slurmdb/user/", url_encode(c, user));
    json_t *users, *association;
    size_t i;

    if (!list(c, slurm, text_format(c, "%s%s", path, is_v38(slurm) ? "" : "?with_assocs=true"), "users", &users))
        return false;
    json_array_foreach (j_get(json_array_get(users, 0), "associations"), i, association)
        if (!text_equal(j_text(association, "cluster"), slurm->cluster))
            return slurm_run(c, slurm,
                             ARGV("sacctmgr", "-i", "delete", "user", "where", text_format(c, "name=%s", user),
                                  this_cluster(c, slurm)),
                             NULL);
    return slurm_call(c, slurm, "DELETE", path, NULL, NULL);
}

bool slurm_keep_user_if_resolved(struct ctx *c, const struct slurm *slurm, const char *user)
{
    const char *uid = NULL;

    if (!find_uid(c, slurm, user, &uid))
        return false;
    if (!uid)
        return fail(c, E_UNAVAILABLE, "Slurm's controller has not yet heard of %s from its accounting database.", user);
    return !text_starts(uid, NO_UID)
        || (take_off_cluster(c, slurm, user)
            && fail(c, E_UNAVAILABLE,
                    "Slurm's controller cannot look up the user %s yet. The name service on its machine may be behind "
                    "the directory, or cut off from it.",
                    user));
}
