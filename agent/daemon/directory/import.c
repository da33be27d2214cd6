/* Verbs with which root, through `gatehouse import`, looks at the people who are already there and hands them over. */
#include "agent/daemon/directory/adoption.h"
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/listing.h"
#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/directory/present_keys.h"
#include "agent/daemon/home.h"
#include "agent/daemon/keys.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/operator.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/storage/volume.h"
#include "agent/daemon/verbs.h"
#include "base/names.h"

#include <grp.h>
#include <pwd.h>

enum { READ_SECONDS = 100 };

static bool stream_slurm(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    bool is_of_users = text_equal(j_text(call->arguments, "what"), "users");

    return slurm_stream(c, slurm, is_of_users ? slurm_users_path(slurm) : slurm_associations_path(c, slurm),
                        READ_SECONDS, call_sink(call));
}

bool verb_import_slurm(struct ctx *c, struct call *call)
{
    return as_operator(c, call, stream_slurm);
}

static bool describe_nothing(struct ctx *c, const char *name, json_t *item, void *state)
{
    return true;
}

bool verb_import_members(struct ctx *c, struct call *call)
{
    json_t *names = lookup_members(c, config.managed_group);
    const struct group *managed = getgrnam(config.managed_group);

    if (!managed)
        return backend_fail_unresolved(c, "group", config.managed_group);
    gid_t gid = managed->gr_gid;
    setpwent();
    for (const struct passwd *entry; (entry = getpwent());)
        if (entry->pw_gid == gid)
            j_push(names, entry->pw_name);
    endpwent();
    j_set(call->result, "managed_group", config.managed_group);
    j_set(call->result, "key_folder", config.key_folder);
    j_set(call->result, "copies_keys", keys_are_copied());
    j_set(call->result, "is_read_only", (bool)!account_backend->add_user);
    return backend_reach(c) && listing_begin(c, call)
        && listing_add_each(c, call, names, describe_nothing, "user", NULL) && listing_end(c, call);
}

static bool note_cause(struct ctx *c, json_t *item)
{
    if (c->error.code != E_FORBIDDEN)
        return false;
    j_set(item, "cause", recover(c).message);
    return true;
}

static bool describe_user(struct ctx *c, const char *name, json_t *item, void *state)
{
    const struct call *call = state;
    json_t *files;
    int64_t recorded;

    /* A name service can leave members out of a group's own entry. */
    j_set(item, "is_in_managed_group", is_in_group(name, config.managed_group));
    if (!adoption_check_user(c, name))
        return note_cause(c, item);
    if (!record_read(c, "users", name, &recorded))
        return false;

    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return backend_fail_unresolved(c, "user", name);
    j_set(item, "uid", (int64_t)entry->pw_uid);
    j_set(item, "home", entry->pw_dir);
    j_set(item, "is_home_in_root", (bool)volume_of_home(c, entry->pw_dir));
    j_set(item, "full_name", text_from(c, entry->pw_gecos, strcspn(entry->pw_gecos, ",")));
    j_set(item, "is_recorded", (bool)recorded);
    if (key_file_exists(c, name)) {
        j_set(item, "has_key_file", YES);
        if (!recorded)
            j_set(item, "cause", text_format(c, "has a file in %s that Gatehouse did not write", config.key_folder));
        return true;
    }
    if (!present_keys_read(c, name, or_empty(j_text(call->arguments, "key_files")), &files))
        return false;
    j_set(item, "key_files", files);
    return true;
}

/* The one that root names now, or else the one that it named before, or else the account's namesake. */
static bool choose_unix_group(struct ctx *c, const struct call *call, const char *account, const char **name)
{
    *name = j_key_text(j_get(call->arguments, "unix_groups"), account);
    if (*name)
        return true;
    *name = account;
    return !name_is_usable(account) || unix_group_name(c, account, name);
}

static bool describe_group(struct ctx *c, const char *name, json_t *item, void *call)
{
    const char *unix_group;
    int64_t gid;

    if (!choose_unix_group(c, call, name, &unix_group))
        return false;
    if (!adoption_check_group(c, name, unix_group, &gid))
        return note_cause(c, item);
    j_set(item, "gid", gid);
    j_set(item, "unix_group", gid ? unix_group : NULL);
    return true;
}

static bool describe_admin(struct ctx *c, const char *name, json_t *item, void *state)
{
    if (!adoption_check_admin(c, name))
        return note_cause(c, item);

    const struct passwd *entry = getpwnam(name);
    j_set(item, "full_name", entry ? text_from(c, entry->pw_gecos, strcspn(entry->pw_gecos, ",")) : NULL);
    return true;
}

bool verb_import_survey(struct ctx *c, struct call *call)
{
    json_t *users = j_get(call->arguments, "users"), *admins = j_get(call->arguments, "admins");

    return listing_begin(c, call) && listing_add_each(c, call, users, describe_user, "user", call)
        && listing_add_each(c, call, j_get(call->arguments, "groups"), describe_group, "group", call)
        && listing_add_each(c, call, admins, describe_admin, "user", NULL)
        && (!admins || listing_add_entries(c, call, admins)) && (!users || listing_add_entries(c, call, users))
        && backend_reach(c) && listing_end(c, call);
}

static bool adopt_each(struct ctx *c, struct call *call, const char *key,
                       bool (*adopt)(struct ctx *c, const struct call *call, const char *name))
{
    json_t *name;
    size_t i;

    json_array_foreach (j_get(call->arguments, key), i, name) {
        struct ctx step = ctx_child(c);

        if (!name_is_usable(json_string_value(name)))
            return refuse(c, "a name must be " SITE_NAME_RULE ".");
        if (!ctx_return(c, &step, adopt(&step, call, json_string_value(name))))
            return false;
    }
    return true;
}

static bool take_user(struct ctx *c, const struct call *call, const char *name)
{
    return adopt_user(c, name);
}

static bool take_admin(struct ctx *c, const struct call *call, const char *name)
{
    return adopt_admin(c, name);
}

static bool take_group(struct ctx *c, const struct call *call, const char *name)
{
    const char *unix_group;

    return choose_unix_group(c, call, name, &unix_group) && adopt_group(c, name, unix_group);
}

static bool take_home(struct ctx *c, const struct call *call, const char *name)
{
    return home_offer(c, name);
}

bool verb_import_adopt(struct ctx *c, struct call *call)
{
    return adopt_each(c, call, "users", take_user) && adopt_each(c, call, "admins", take_admin)
        && adopt_each(c, call, "groups", take_group) && adopt_each(c, call, "homes", take_home);
}
