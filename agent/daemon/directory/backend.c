#include "agent/daemon/directory/backend.h"

const struct account_backend existing_accounts = {"existing"};
const struct account_backend *account_backend;

bool setting_account_backend(struct ctx *c, const char *value, void *target)
{
    static const struct account_backend *const all[] = {&local_accounts, &ldap_accounts, &command_accounts,
                                                        &existing_accounts};

    for (size_t i = 0; i < COUNT(all); i++)
        if (text_equal(all[i]->name, value))
            return (*(const struct account_backend **)target = all[i]);
    return fail(c, E_INVALID, "must be local, ldap, command or existing");
}

bool backend_reach(struct ctx *c)
{
    return !account_backend->reach || account_backend->reach(c);
}

bool backend_fail_unresolved(struct ctx *c, const char *kind, const char *name)
{
    return backend_reach(c)
        && fail(c, E_UNAVAILABLE,
                "The agent's machine cannot look up the %s %s. Its name service may be behind the directory, or cut "
                "off from it.",
                kind, name);
}
