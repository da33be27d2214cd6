#include "slurm/accounts.h"

/* Slurm answers a look-up that matches nothing with an empty list or with an error, by release. */
static bool list(struct ctx *c, const struct slurm *slurm, const char *path, const char *key, json_t **items)
{
    json_t *reply;
    bool ok = slurm_call(c, slurm, "GET", path, NULL, &reply);

    *items = j_get(reply, key);
    if (!ok && j_int(json_array_get(j_get(reply, "errors"), 0), "error_number") == 9003)
        return recover(c).code != E_NONE;
    return ok && (json_is_array(*items) || fail(c, E_UNAVAILABLE, "Slurm's reply holds no list of %s.", key));
}

bool slurm_find_user(struct ctx *c, const struct slurm *slurm, const char *name, struct slurm_user *user)
{
    json_t *users;

    if (!list(c, slurm, text_format(c, "slurmdb/user/%s", name), "users", &users))
        return false;
    json_t *levels = j_get(json_array_get(users, 0), "administrator_level");
    *user = (struct slurm_user){json_array_size(users) > 0,
                                j_includes(levels, "Operator") || j_includes(levels, "Administrator")};
    return true;
}

bool slurm_find_account(struct ctx *c, const struct slurm *slurm, const char *name, bool *exists)
{
    json_t *accounts;

    if (!list(c, slurm, text_format(c, "slurmdb/account/%s", name), "accounts", &accounts))
        return false;
    *exists = json_array_size(accounts) > 0;
    return true;
}

/* The user "" stands for the account's own association. */
static bool has_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account, bool *has)
{
    json_t *associations, *association;
    size_t i;

    if (!list(c, slurm, text_format(c, "slurmdb/associations?account=%s", account), "associations", &associations))
        return false;
    *has = false;
    json_array_foreach (associations, i, association)
        *has = *has || text_equal(j_text(association, "user"), user);
    return true;
}

static bool ensure(struct ctx *c, const struct slurm *slurm, const char *user, const char *account, const char *path,
                   const json_t *body)
{
    bool has;

    return has_association(c, slurm, user, account, &has)
        && (has || (slurm_call(c, slurm, "POST", path, body, NULL) && has_association(c, slurm, user, account, &has)))
        && (has
            || fail(c, E_UNAVAILABLE, "Slurm accepted the change to the account %s, but does not list it.", account));
}

bool slurm_ensure_account(struct ctx *c, const struct slurm *slurm, const char *name, const char *parent,
                          int64_t shares)
{
    json_t *body = json_pack("{s:{s:[s], s:{s:s, s:I}}, s:{s:s, s:s}}", "association_condition", "accounts", name,
                             "association", "parent", parent, "fairshare", (json_int_t)shares, "account", "description",
                             name, "organization", name);

    return ensure(c, slurm, "", name, "slurmdb/accounts_association", j_own(c, body));
}

bool slurm_ensure_association(struct ctx *c, const struct slurm *slurm, const char *user, const char *account)
{
    /* Slurm makes a new user's first account their default. */
    json_t *body =
        json_pack("{s:{s:[s], s:[s]}, s:{}}", "association_condition", "users", user, "accounts", account, "user");

    return ensure(c, slurm, user, account, "slurmdb/users_association", j_own(c, body));
}
