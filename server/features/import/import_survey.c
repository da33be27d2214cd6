/* The part of an import that runs as root. */
#include "server/features/import/import.h"

#include "agent/client.h"
#include "agent/listing.h"
#include "notify/mail.h"
#include "server/features/import/roster.h"
#include "slurm/accounts.h"
#include "slurm/limits.h"

#include <sys/param.h>

enum { BATCH = 100, MAX_NAME_CHARACTERS = 100 };

static json_t *user_named(struct ctx *c, struct import *import, const char *name)
{
    if (!json_object_get(import->users, name))
        j_set(import->users, name, OBJECT(c, {"accounts", J(j_array(c))}));
    return json_object_get(import->users, name);
}

static bool take_association(struct ctx *c, json_t *item, void *state)
{
    struct import *import = state;
    const char *account = or_empty(j_text(item, "account")), *user = slurm_user_in(c, item);

    if (text_equal(account, "root"))
        return true;
    if (json_array_size(import->only_groups) && !j_includes(import->only_groups, account)) {
        if (!json_object_get(import->other_accounts, or_empty(user)))
            j_set(import->other_accounts, or_empty(user), j_object(c));
        j_set(json_object_get(import->other_accounts, or_empty(user)), account, YES);
        return true;
    }
    if (!json_object_get(import->groups, account))
        j_set(import->groups, account, j_object(c));
    if (text_is_empty(user)) {
        j_set(json_object_get(import->groups, account), "shares", slurm_number(item, "shares_raw"));
        j_set(json_object_get(import->groups, account), "limits", slurm_read_limits(c, item));
        return true;
    }

    json_t *accounts = j_get(user_named(c, import, user), "accounts");
    if (!j_includes(accounts, account))
        j_push(accounts, account);
    return true;
}

static bool take_member(struct ctx *c, json_t *item, void *state)
{
    struct import *import = state;
    const char *name = j_text(item, "name");

    if (name && (!json_array_size(import->only_groups) || json_object_get(import->users, name)))
        user_named(c, import, name);
    return true;
}

static bool take_slurm_user(struct ctx *c, json_t *item, void *state)
{
    const struct import *import = state;
    json_t *user = slurm_read_user(c, item);

    json_object_update(json_object_get(import->users, or_empty(j_text(user, "name"))), user);
    return true;
}

static bool take_surveyed(struct ctx *c, json_t *item, void *state)
{
    const char *kind = j_text(item, "kind"), *name = or_empty(j_text(item, "name"));
    json_t *known = json_object_get(state, name);

    if (text_equal(kind, "entry"))
        j_set(known, "entry", item);
    else
        json_object_update(known, item);
    return true;
}

static json_t *batch_of(struct ctx *c, const json_t *names, size_t first)
{
    json_t *batch = j_array(c);

    for (size_t i = first; i < MIN(first + BATCH, json_array_size(names)); i++)
        j_push(batch, json_array_get(names, i));
    return batch;
}

static json_t *names_without_cause(struct ctx *c, json_t *all)
{
    json_t *names = j_array(c), *each;
    const char *name;

    json_object_foreach (all, name, each)
        if (!j_text(each, "cause"))
            j_push(names, name);
    return names;
}

static bool survey_each(struct ctx *c, struct import *import, const char *key, json_t *all)
{
    json_t *names = names_without_cause(c, all);

    for (size_t first = 0; first < json_array_size(names); first += BATCH)
        if (!listing_read(c, "import.survey",
                          OBJECT(c, {key, J(batch_of(c, names, first))}, {"key_files", J(import->key_files)},
                                 {"unix_groups", J(import->unix_groups)}),
                          "items", take_surveyed, all, NULL))
            return false;
    return true;
}

/* A misspelt exception would let in what it was meant to keep out. */
static bool apply_options(struct ctx *c, struct import *import)
{

    const char *account;
    json_t *each;
    size_t i;

    json_array_foreach (import->only_groups, i, each)
        if (!json_object_get(import->groups, json_string_value(each)))
            return fail(c, E_INVALID, "--groups: Slurm has no account called %s.", json_string_value(each));
    json_object_foreach (import->unix_groups, account, each)
        if (!json_object_get(import->groups, account))
            return fail(c, E_INVALID, "--unix-groups: no account to import is called %s.", account);
    json_array_foreach (import->exceptions, i, each) {
        json_t *user = json_object_get(import->users, json_string_value(each));
        json_t *group = json_object_get(import->groups, json_string_value(each));

        if (!user && !group)
            return fail(c, E_INVALID, "--except: no user or account to import is called %s.", json_string_value(each));
        j_set(user, "cause", "is named by --except");
        j_set(group, "cause", "is named by --except");
    }
    return true;
}

/* People can often change their own name in the directory or with chfn, so one that is unfit is passed over. */
static const char *first_fit_name(struct ctx *c, const char *const *choices, size_t count)
{
    for (size_t i = 0;; i++) {
        const char *name = roster_tidy(c, or_empty(choices[i]));

        if (i + 1 == count
            || (*name && !text_equal(name, choices[count - 1]) && !text_has_control(name, "")
                && text_characters(name) <= MAX_NAME_CHARACTERS))
            return name;
    }
}

/* A row may have the name in another case, unless that leaves a doubt about whose it is. */
static json_t *row_of(struct ctx *c, const struct import *import, const char *name)
{
    json_t *found = json_object_get(import->roster, name), *each;
    const char *other;

    if (found)
        return found;
    json_object_foreach (import->roster, other, each) {
        if (strcasecmp(other, name) != 0)
            continue;
        if (found)
            return NULL;
        found = each;
    }
    json_object_foreach (found ? import->users : NULL, other, each)
        if (strcasecmp(other, name) == 0 && !text_equal(other, name))
            return NULL;
    return found;
}

static const char *address_at_domain(struct ctx *c, const char *name, const char *domain)
{
    const char *address = domain ? CONCAT(c, name, "@", domain) : NULL;

    return address && mail_address_is_valid(address) ? address : NULL;
}

static void settle_contact(struct ctx *c, const struct import *import, const char *name, json_t *user)
{
    json_t *row = row_of(c, import, name);
    const char *names[] = {j_text(row, "full_name"), j_text(user, "entry.full_name"), j_text(user, "full_name"), name};
    const char *email = j_text(row, "email");

    if (text_is_empty(email) && mail_address_is_valid(or_empty(j_text(user, "entry.email"))))
        email = j_text(user, "entry.email");
    if (text_is_empty(email))
        email = address_at_domain(c, name, import->domain);
    j_set(row, "is_used", YES);
    j_set(user, "full_name", first_fit_name(c, names, COUNT(names)));
    j_set(user, "email", email);
}

/* Whoever has an address can set that person's password, so a shared one goes to neither. */
static void check_address(struct ctx *c, json_t *user, const char *name, json_t *holders)
{
    const char *address = text_lower(c, j_text(user, "email"));
    json_t *holder = json_object_get(holders, address);

    if (!holder) {
        j_set(holders, address, user);
        return;
    }
    j_set(user, "cause", text_format(c, "has the same email address as %s", j_text(holder, "name")));
    if (!j_bool(holder, "is_recorded"))
        j_set(holder, "cause", text_format(c, "has the same email address as %s", name));
    if (j_bool(user, "is_recorded"))
        json_object_del(user, "cause");
}

static void settle_users(struct ctx *c, struct import *import)
{
    json_t *user, *holders = j_object(c);
    const char *name;

    json_object_foreach (import->users, name, user) {
        if (j_bool(user, "is_privileged"))
            j_set(user, "cause", "is an Operator or an Administrator in Slurm");
        if (json_object_get(import->admins, name))
            j_set(user, "cause", "is named by --admins");
        if (j_text(user, "cause"))
            continue;
        settle_contact(c, import, name, user);
        if (j_text(user, "email"))
            check_address(c, user, name, holders);
        else if (!j_bool(user, "is_recorded"))
            j_set(user, "cause", "has no email address: give one with --csv, or use --domain");
    }
    json_object_foreach (import->admins, name, user) {
        if (j_text(user, "cause"))
            continue;
        settle_contact(c, import, name, user);
        if (j_text(user, "email"))
            check_address(c, user, name, holders);
    }
}

/* An account that only holds other accounts stays as it is in Slurm, and is no group. */
static void settle_groups(struct ctx *c, struct import *import)
{
    json_t *each, *account;
    const char *name;
    size_t i;

    json_object_foreach (import->users, name, each)
        json_array_foreach (j_get(each, "accounts"), i, account)
            if (!j_text(each, "cause"))
                j_set(json_object_get(import->groups, json_string_value(account)), "has_members", YES);
    json_object_foreach (import->groups, name, each) {
        if (!j_text(each, "cause") && !j_bool(each, "has_members")) {
            j_set(each, "cause", "has no users who can be imported");
            j_set(each, "is_empty", YES);
        }
    }
}

static bool read_slurm(struct ctx *c, struct import *import, const char *what, item_reader *each)
{
    return listing_read(c, "import.slurm", OBJECT(c, {"what", J(what)}), what, each, import, NULL);
}

bool import_survey(struct ctx *c, struct import *import)
{
    if (!read_slurm(c, import, "associations", take_association)
        || !listing_read(c, "import.members", j_object(c), "items", take_member, import, &import->site)
        || !read_slurm(c, import, "users", take_slurm_user) || !survey_each(c, import, "users", import->users)
        || !survey_each(c, import, "admins", import->admins) || !survey_each(c, import, "groups", import->groups)
        || !apply_options(c, import))
        return false;
    settle_users(c, import);
    settle_groups(c, import);
    return true;
}

static bool hand_over(struct ctx *c, const struct import *import, const char *key, const json_t *names)
{
    for (size_t first = 0; first < json_array_size(names); first += BATCH)
        if (!agent_call(c, "import.adopt",
                        OBJECT(c, {key, J(batch_of(c, names, first))}, {"unix_groups", J(import->unix_groups)}), NULL))
            return false;
    return true;
}

bool import_hand_over(struct ctx *c, const struct import *import)
{
    json_t *homes = j_array(c), *user;
    const char *name;

    json_object_foreach (import->users, name, user)
        if (import->takes_homes && !j_text(user, "cause") && j_bool(user, "is_home_in_root"))
            j_push(homes, name);
    return hand_over(c, import, "users", names_without_cause(c, import->users))
        && hand_over(c, import, "groups", names_without_cause(c, import->groups))
        && hand_over(c, import, "admins", names_without_cause(c, import->admins))
        && hand_over(c, import, "homes", homes);
}
