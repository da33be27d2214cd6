/* Verbs that look at the directory, check a password against it, and adopt its users. Their work is in directory/. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/session.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"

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

/* Only for those whom it has on record, so that the portal cannot try passwords of the directory's other accounts. */
bool verb_directory_password(struct ctx *c, struct call *call)
{
    const char *password = text_copy(c, or_empty(j_text(call->arguments, "password"))), *name;

    json_object_del(call->arguments, "password"); /* arguments are logged */
    int64_t only_signs_in = 0;
    if (!call_name(c, call, "user", &name) || !record_read(c, SIGN_IN_ONLY, name, &only_signs_in)
        || !(only_signs_in || managed_ever(c, name)))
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

bool verb_directory_check(struct ctx *c, struct call *call)
{
    j_set(call->result, "has_ldap", (bool)*config.ldap.url);
    return (!*config.ldap.url || in_session(c, call, search_bases)) && backend_reach(c)
        && (getgrnam(config.managed_group) || backend_fail_unresolved(c, "group", config.managed_group));
}

bool directory_start(struct ctx *c)
{
    return (!account_backend->start || account_backend->start(c)) && sessions_start(c);
}
