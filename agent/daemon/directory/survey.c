/* What the name service, the key files and the directory hold for the users and groups that the agent manages. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/listing.h"
#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/keys.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "agent/logins.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

struct survey {
    json_t *group_names; /* by gid */
    gid_t managed_gid;
};

static const char *group_with(struct ctx *c, const struct survey *survey, gid_t gid)
{
    return j_text(survey->group_names, text_format(c, "%u", gid));
}

static bool describe_group(struct ctx *c, const char *name, json_t *item, void *state)
{
    const struct survey *survey = state;
    const char *unix_group;
    int64_t gid;

    if (!record_read(c, "groups", name, &gid) || !unix_group_name(c, name, &unix_group))
        return false;
    j_set(item, "lacks_unix_group", (bool)!gid);
    if (!gid)
        return true;

    const struct group *entry = getgrnam(unix_group);
    bool is_sound = entry && entry->gr_gid == gid;
    j_set(item, "is_found", (bool)entry);
    j_set(item, "is_sound", is_sound);
    j_set(item, "gid", gid);
    if (is_sound) {
        j_set(survey->group_names, text_of_int(c, gid), name);
        j_set(item, "members", lookup_members(c, unix_group));
    }
    return true;
}

static void describe_memberships(struct ctx *c, const struct survey *survey, const char *name, json_t *item)
{
    gid_t gids[MAX_USER_GROUPS];
    json_t *groups = j_array(c);

    for (int count = lookup_gids(name, gids); count-- > 0;) {
        if (gids[count] == survey->managed_gid)
            j_set(item, "is_in_managed_group", YES);
        if (group_with(c, survey, gids[count]))
            j_push(groups, group_with(c, survey, gids[count]));
    }
    j_set(item, "groups", groups);
}

/* The accounts in which the agent has a block on record, as "account|partition". */
static bool describe_blocks(struct ctx *c, const char *records, const char *name, json_t *item)
{
    json_t *saved, *limits, *blocks = j_array(c);
    const char *key;

    if (!record_read_json(c, records, name, &saved))
        return false;
    json_object_foreach (saved, key, limits)
        if (strchr(key, '|') && json_object_get(limits, "GrpJobs"))
            j_push(blocks, strchr(key, '|') + 1);
    j_set(item, "blocks", blocks);
    return true;
}

static bool describe_group_and_blocks(struct ctx *c, const char *name, json_t *item, void *state)
{
    return describe_group(c, name, item, state) && describe_blocks(c, BLOCKED_GROUPS, name, item);
}

static bool describe_user(struct ctx *c, const char *name, json_t *item, void *state)
{
    json_t *lines;
    int64_t uid;

    if (!record_read(c, "users", name, &uid) || !key_file_read(c, name, &lines)
        || !describe_blocks(c, BLOCKED_USERS, name, item))
        return false;
    j_set(item, "uid", uid);
    j_set(item, "has_key_file", (bool)(access(text_format(c, "%s/%s", config.key_folder, name), F_OK) == 0));
    j_set(item, "is_suspended",
          (bool)(access(text_format(c, "%s/" SUSPENDED_FOLDER "/%s", config.key_folder, name), F_OK) == 0));
    j_set(item, "keys", lines);
    j_set(item, "is_adopted", is_adopted_uid(c, uid));

    const struct passwd *entry = getpwnam(name);
    j_set(item, "is_found", (bool)entry);
    j_set(item, "is_sound", (bool)(entry && entry->pw_uid == uid));
    if (entry) {
        j_set(item, "home", entry->pw_dir);
        j_set(item, "primary_group", group_with(c, state, entry->pw_gid));
        describe_memberships(c, state, name, item);
    }
    return true;
}

/* An outage must not pass for everyone's having been deleted. */
static bool check_name_service(struct ctx *c, struct survey *survey)
{
    if (!backend_reach(c))
        return false;
    const struct group *entry = getgrnam(config.managed_group);
    if (!entry)
        return backend_fail_unresolved(c, "group", config.managed_group);
    survey->managed_gid = entry->gr_gid;
    return true;
}

static json_t *account_names(struct ctx *c)
{
    json_t *names = record_names(c, "groups"), *alone = record_names(c, ADOPTED_ACCOUNTS), *name;
    size_t i;

    json_array_foreach (alone, i, name)
        if (!j_includes(names, json_string_value(name)))
            j_push(names, name);
    return names;
}

bool verb_directory_survey(struct ctx *c, struct call *call)
{
    struct survey survey = {j_object(c)};
    json_t *users = record_names(c, "users");

    j_set(call->result, "is_read_only", (bool)!account_backend->add_user);
    return check_name_service(c, &survey) && listing_begin(c, call)
        && listing_add_each(c, call, account_names(c), describe_group_and_blocks, "group", &survey)
        && listing_add_each(c, call, users, describe_user, "user", &survey)
        && (!keys_are_copied() || listing_add_entries(c, call, users)) && check_name_service(c, &survey)
        && listing_end(c, call);
}
