#include "agent/daemon/directory/access_groups.h"

#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/ids.h"
#include "agent/daemon/directory/lookup.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/crypto.h"
#include "base/names.h"

#include <grp.h>
#include <string.h>

/* JSON, by group: its `subject`, its `gid`, and the `users` who may have been put in it. A name service can be behind,
 * or hide members. */
#define ACCESS_GROUPS "access-groups"

enum { MAX_NAME_BYTES = 32, DIGEST_BYTES = 4 };

static const char *name_for(struct ctx *c, const char *kind, const char *subject)
{
    struct bytes digest = crypto_sha256(c, bytes_of(subject));
    const char *last = strrchr(subject, '/') ? strrchr(subject, '/') + 1 : subject;
    struct buffer name = buffer_new(c);

    if (name_is_valid(subject) && strlen(kind) + 1 + strlen(subject) <= MAX_NAME_BYTES)
        return CONCAT(c, kind, ".", subject);
    buffer_format(&name, "%.*s.", MAX_NAME_BYTES - 2 * DIGEST_BYTES - 1, CONCAT(c, kind, ".", text_lower(c, last)));
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        buffer_format(&name, "%02x", (unsigned char)digest.data[i]);
    return name.data;
}

struct access_group access_group_for(struct ctx *c, const char *kind, const char *subject)
{
    return (struct access_group){name_for(c, kind, subject), subject};
}

static bool keep_managed(struct ctx *c, const json_t *users, json_t **managed)
{
    json_t *user;
    size_t i;

    *managed = j_array(c);
    json_array_foreach (users, i, user) {
        struct ctx step = ctx_child(c);
        int64_t uid = 0;

        if (!ctx_return(c, &step,
                        !name_is_usable(json_string_value(user))
                            || record_read(&step, "users", json_string_value(user), &uid)))
            return false;
        if (uid)
            j_push(*managed, user);
    }
    return true;
}

static json_t *those_not_in(struct ctx *c, const json_t *some, const json_t *others)
{
    json_t *rest = j_array(c), *name;
    size_t i;

    json_array_foreach (some, i, name)
        if (!j_includes(others, json_string_value(name)) && !j_includes(rest, json_string_value(name)))
            j_push(rest, name);
    return rest;
}

static bool await_site(struct ctx *c, struct access_group *group, const json_t *wanted)
{
    const struct group *entry = getgrnam(group->name);
    json_t *missing = j_array(c), *user;
    size_t i;

    if (!entry || entry->gr_gid < FIRST_ORDINARY_ID)
        return fail(c, E_UNAVAILABLE, "Waiting for the group %s to be made in the site's directory, with %s.",
                    group->name, json_array_size(wanted) ? j_join(c, wanted, ", ") : "no members");
    group->gid = entry->gr_gid;

    json_t *strangers = those_not_in(c, lookup_members(c, group->name), wanted);
    group->has_stranger = json_array_size(strangers);
    if (group->has_stranger)
        return fail(c, E_UNAVAILABLE, "Waiting for %s to be taken out of the group %s in the site's directory.",
                    j_join(c, strangers, ", "), group->name);
    json_array_foreach (wanted, i, user)
        if (!is_in_group(json_string_value(user), group->name))
            j_push(missing, user);
    return !json_array_size(missing)
        || fail(c, E_UNAVAILABLE, "Waiting for %s to be put in the group %s in the site's directory.",
                j_join(c, missing, ", "), group->name);
}

static bool save(struct ctx *c, const struct access_group *group, json_t *users)
{
    return record_write_json(
        c, ACCESS_GROUPS, group->name,
        OBJECT(c, {"subject", J(group->subject)}, {"gid", J((int64_t)group->gid)}, {"users", J(users)}));
}

static bool change_each(struct ctx *c, const char *group, const json_t *users,
                        bool (*change)(struct ctx *c, const char *user, const char *group))
{
    json_t *user;
    size_t i;

    json_array_foreach (users, i, user) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step,
                        !name_is_usable(json_string_value(user)) || change(&step, json_string_value(user), group)))
            return false;
    }
    return true;
}

static bool write_group(struct ctx *c, struct access_group *group, const json_t *record, json_t *wanted)
{
    const struct group *entry = getgrnam(group->name);
    bool exists = entry;
    int64_t gid = j_int(record, "gid");
    if (entry && entry->gr_gid != gid)
        return fail(c, E_CONFLICT, "The cluster has a group called %s that the agent did not make.", group->name);
    if (!gid && !ids_take(c, &gid))
        return false;
    group->gid = (gid_t)gid;

    json_t *present = lookup_members(c, group->name), *possible = j_array(c);
    json_array_extend(possible, present);
    json_array_extend(possible, j_get(record, "users"));
    json_array_extend(possible, wanted);
    if (!save(c, group, those_not_in(c, possible, NULL))
        || !(exists || account_backend->add_group(c, group->name, gid)))
        return false;
    if (!change_each(c, group->name, those_not_in(c, possible, wanted), account_backend->remove_member))
        return false;
    group->has_stranger = false;
    return change_each(c, group->name, those_not_in(c, wanted, present), account_backend->add_member)
        && save(c, group, wanted);
}

static bool ensure(struct ctx *c, struct access_group *group, const json_t *users)
{
    json_t *wanted, *record;

    if (!keep_managed(c, users, &wanted) || !record_lock(c, "accounts")
        || !record_read_json(c, ACCESS_GROUPS, group->name, &record))
        return false;
    if (j_text(record, "subject") && !text_equal(j_text(record, "subject"), group->subject))
        return fail(c, E_CONFLICT, "The Unix group %s is already that of %s.", group->name, j_text(record, "subject"));
    if (account_backend->add_group)
        return write_group(c, group, record, wanted);
    return (j_text(record, "subject") || save(c, group, j_array(c))) && await_site(c, group, wanted);
}

bool access_group_ensure(struct ctx *c, struct access_group *group, const json_t *users)
{
    struct ctx locked = ctx_child(c);

    group->has_stranger = true;
    return ctx_return(c, &locked, ensure(&locked, group, users));
}
