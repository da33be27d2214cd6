/* Verbs that look at the directory, check a password against it, and adopt its users. Their work is in directory/. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/session.h"
#include "agent/daemon/directory/verbs.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/settings.h"

#include <grp.h>

static bool turn_down(struct ctx *c)
{
    return fail(c, E_UNAUTHENTICATED, "The directory does not accept that password.");
}

static bool bind_as_user(struct ctx *c, struct call *call, struct session *session)
{
    json_t *entry;

    return session_find_user(c, session, j_text(call->arguments, "user"), "cn", &entry)
        && (entry ? session_bind(c, session, j_text(entry, "dn"), j_text(call->arguments, "password")) : turn_down(c));
}

/* Only for its own users, so that the portal cannot try passwords of the directory's other accounts. */
static bool check_password(struct ctx *c, struct call *call)
{
    const char *password = text_copy(c, or_empty(j_text(call->arguments, "password"))), *name;

    json_object_del(call->arguments, "password"); /* arguments are logged */
    if (!call_name(c, call, "user", &name) || !managed_ever(c, name))
        return recover_from(c, E_FORBIDDEN) && turn_down(c);
    return in_session(c, &(struct call){OBJECT(c, {"user", J(name)}, {"password", J(password)}), call->result, -1},
                      bind_as_user);
}

static bool search_bases(struct ctx *c, struct call *call, struct session *session)
{
    json_t *entries;

    if (!session_find_user(c, session, config.slurm_operator, "cn", &entries))
        return false;
    if (account_backend != &ldap_accounts)
        return true;
    return session_search(c, session, config.ldap.groups,
                          text_format(c, "(&(objectClass=posixGroup)(cn=%s))", config.managed_group), "cn", &entries)
        && (json_array_size(entries)
            || fail(c, E_UNAVAILABLE, "The managed group, %s, is not a posixGroup below %s. Add it there.",
                    config.managed_group, config.ldap.groups));
}

static bool check_directory(struct ctx *c, struct call *call)
{
    j_set(call->result, "has_ldap", (bool)*config.ldap.url);
    return (!*config.ldap.url || in_session(c, call, search_bases)) && backend_reach(c)
        && (getgrnam(config.managed_group) || backend_fail_unresolved(c, "group", config.managed_group));
}

static bool start(struct ctx *c)
{
    return (!account_backend->start || account_backend->start(c)) && sessions_start(c);
}

static const struct verb verbs[] = {
    {"directory.check", check_directory},
    {"directory.password", check_password},
    {"directory.survey", survey_managed, .is_frequent = true},
    {"directory.standing", report_standing, .is_frequent = true},
    {"import.slurm", import_read_slurm, .is_for_root = true},
    {"import.members", import_list_members, .is_for_root = true},
    {"import.survey", import_survey, .is_for_root = true},
    {"import.adopt", import_adopt, "accounts", .is_for_root = true},
    {0},
};

const struct module directory_module = {verbs, NULL, start};
