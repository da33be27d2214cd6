/* Accounts in an LDAP directory, as RFC 2307 has them: posixAccount, and posixGroup with memberUid. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/session.h"
#include "agent/daemon/home.h"
#include "agent/daemon/settings.h"

static bool start(struct ctx *c)
{
    return (*config.ldap.url && *config.ldap.bind_dn && *config.ldap.groups)
        || fail(c, E_INVALID, "backend = ldap needs [ldap] url, bind_dn, password_file, people and groups.");
}

static bool run(struct ctx *c, session_work *work, json_t *arguments)
{
    return in_session(c, &(struct call){arguments, j_object(c), -1}, work);
}

static const char *decimal(struct ctx *c, int64_t id)
{
    return text_of_int(c, id);
}

static bool do_nothing(struct ctx *c, struct call *call, struct session *session)
{
    return true;
}

static bool reach(struct ctx *c)
{
    return run(c, do_nothing, j_object(c));
}

static bool find_holders(struct ctx *c, struct call *call, struct session *session)
{
    const char *name = j_text(call->arguments, "name"), *id = j_text(call->arguments, "id");
    json_t *users, *groups;

    if (!session_search(c, session, config.ldap.people,
                        name ? text_format(c, "(%s=%s)", config.ldap.name_attribute, name)
                             : text_format(c, "(uidNumber=%s)", id),
                        "cn", &users)
        || !session_search(c, session, config.ldap.groups,
                           name ? text_format(c, "(&(objectClass=posixGroup)(cn=%s))", name)
                                : text_format(c, "(gidNumber=%s)", id),
                           "cn", &groups))
        return false;
    j_set(call->result, "is_held", (bool)(json_array_size(users) || json_array_size(groups)));
    return true;
}

static bool holds(struct ctx *c, const char *name, int64_t id, bool *does)
{
    struct call call = {OBJECT(c, {"name", J(name)}, {"id", J(decimal(c, id))}), j_object(c), -1};

    if (!in_session(c, &call, find_holders))
        return false;
    *does = j_bool(call.result, "is_held");
    return true;
}

static bool find_group(struct ctx *c, struct session *session, const char *name, json_t **entry)
{
    json_t *entries;

    if (!session_search(c, session, config.ldap.groups, text_format(c, "(&(objectClass=posixGroup)(cn=%s))", name),
                        "gidNumber objectClass", &entries))
        return false;
    *entry = json_array_get(entries, 0);
    return json_array_size(entries) <= 1 || fail(c, E_CONFLICT, "The directory has several groups called %s.", name);
}

static bool check_is_ours(struct ctx *c, const json_t *entry, const char *attribute, const char *id)
{
    return text_equal(entry_value(entry, attribute), id)
        || fail(c, E_CONFLICT, "The directory already has %s, with another id.", j_text(entry, "dn"));
}

static bool write_group(struct ctx *c, struct call *call, struct session *session)
{
    const char *name = j_text(call->arguments, "name"), *id = j_text(call->arguments, "id");
    json_t *entry;

    if (!find_group(c, session, name, &entry))
        return false;
    if (entry)
        return check_is_ours(c, entry, "gidNumber", id);
    return session_add(c, session, text_format(c, "cn=%s,%s", name, config.ldap.groups),
                       OBJECT(c, {"objectClass", J("posixGroup")}, {"cn", J(name)}, {"gidNumber", J(id)}));
}

static bool add_group(struct ctx *c, const char *name, int64_t gid)
{
    return run(c, write_group, OBJECT(c, {"name", J(name)}, {"id", J(decimal(c, gid))}));
}

/* A group of RFC 2307bis lists its members' entries, and one of RFC 2307 their names. */
static bool change_members(struct ctx *c, struct session *session, const char *group, enum change change,
                           const char *user)
{
    json_t *entry, *member = NULL;

    if (!find_group(c, session, group, &entry))
        return false;
    if (!entry)
        return fail(c, E_UNAVAILABLE, "The directory has no group %s below %s.", group, config.ldap.groups);
    if (!j_includes(j_get(entry, "objectClass"), "groupOfNames")
        && !j_includes(j_get(entry, "objectClass"), "groupOfMembers"))
        return session_change(c, session, j_text(entry, "dn"), change, OBJECT(c, {"memberUid", J(user)}));
    if (!session_find_user(c, session, user, "cn", &member))
        return false;
    return session_change(c, session, j_text(entry, "dn"), change,
                          OBJECT(c, {"member", J(member ? j_text(member, "dn")
                                                        : text_format(c, "uid=%s,%s", user, config.ldap.people))}));
}

/* The entry comes last, so that whoever has one has been put in the managed group once and never is again. */
static bool write_user(struct ctx *c, struct call *call, struct session *session)
{
    const char *name = j_text(call->arguments, "name"), *id = j_text(call->arguments, "id");
    json_t *entry;

    if (!session_find_user(c, session, name, "uidNumber", &entry))
        return false;
    if (entry)
        return check_is_ours(c, entry, "uidNumber", id);
    return change_members(c, session, config.managed_group, ADD_VALUES, name)
        && session_add(c, session, text_format(c, "uid=%s,%s", name, config.ldap.people),
                       OBJECT(c, {"objectClass", J(j_split(c, "inetOrgPerson posixAccount", ' '))}, {"uid", J(name)},
                              {"cn", J(name)}, {"sn", J(name)}, {"uidNumber", J(id)}, {"gidNumber", J(id)},
                              {"homeDirectory", J(home_path(c, name))}, {"loginShell", J(config.shell)}));
}

static bool add_user(struct ctx *c, const char *name, int64_t uid)
{
    return run(c, write_user, OBJECT(c, {"name", J(name)}, {"id", J(decimal(c, uid))}));
}

static bool write_member(struct ctx *c, struct call *call, struct session *session)
{
    return change_members(c, session, j_text(call->arguments, "group"),
                          j_bool(call->arguments, "is_member") ? ADD_VALUES : DELETE_VALUES,
                          j_text(call->arguments, "user"));
}

static bool add_member(struct ctx *c, const char *user, const char *group)
{
    return run(c, write_member, OBJECT(c, {"user", J(user)}, {"group", J(group)}, {"is_member", J(YES)}));
}

static bool remove_member(struct ctx *c, const char *user, const char *group)
{
    return run(c, write_member, OBJECT(c, {"user", J(user)}, {"group", J(group)}, {"is_member", J(NO)}));
}

/* A value that somebody else wrote may have a comment, so keys are compared by their data. */
static json_t *still_listed(struct ctx *c, const json_t *values, const json_t *lines)
{
    json_t *kept = j_array(c), *value, *line;
    size_t i, j;

    json_array_foreach (values, i, value) {
        json_array_foreach (lines, j, line) {
            const char *blob = strrchr(json_string_value(line), ' ');

            if (blob && strstr(json_string_value(value), blob)) {
                j_push(kept, value);
                break;
            }
        }
    }
    return kept;
}

static bool write_keys(struct ctx *c, struct call *call, struct session *session)
{
    json_t *wanted = j_get(call->arguments, "lines"), *entry;

    if (!session_find_user(c, session, j_text(call->arguments, "user"), "objectClass sshPublicKey", &entry))
        return false;
    if (!entry)
        return true;
    if (!j_bool(call->arguments, "may_add"))
        wanted = still_listed(c, j_get(entry, "sshPublicKey"), wanted);
    if (json_equal(wanted, j_get(entry, "sshPublicKey")))
        return true;
    return (j_includes(j_get(entry, "objectClass"), "ldapPublicKey") || json_array_size(j_get(entry, "sshPublicKey"))
            || session_change(c, session, j_text(entry, "dn"), ADD_VALUES,
                              OBJECT(c, {"objectClass", J("ldapPublicKey")})))
        && session_change(c, session, j_text(entry, "dn"), REPLACE_VALUES, OBJECT(c, {"sshPublicKey", J(wanted)}));
}

static bool copy_keys(struct ctx *c, const char *user, const json_t *lines, bool may_add)
{
    return run(c, write_keys, OBJECT(c, {"user", J(user)}, {"lines", J((json_t *)lines)}, {"may_add", J(may_add)}));
}

const struct account_backend ldap_accounts = {"ldap",   start,      reach,         holds,    add_group,
                                              add_user, add_member, remove_member, copy_keys};
