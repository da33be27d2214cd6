#include "server/core/accounts/directory.h"

#include "agent/client.h"
#include "base/log.h"

static bool takes_passwords;

const struct setting directory_settings[] = {
    {"directory", "passwords", setting_switch, &takes_passwords, "no"},
    {0},
};

bool directory_takes_passwords(void)
{
    return takes_passwords;
}

/* Whoever is signing in may be anyone, so the cause of an outage goes to the log. */
bool directory_check_password(struct ctx *c, const char *username, const char *password)
{
    if (agent_call(c, "directory.password", OBJECT(c, {"user", J(username)}, {"password", J(password)}), NULL))
        return true;
    if (c->error.code == E_UNAUTHENTICATED)
        return false;
    log_warning("A directory password cannot be checked: %s", recover(c).message);
    return fail(c, E_UNAVAILABLE,
                "Your password cannot be checked, because the directory does not answer. Try again soon.");
}

static bool check_directory(struct ctx *c)
{
    json_t *found;

    return agent_call(c, "directory.check", j_object(c), &found)
        && (!takes_passwords || j_bool(found, "has_ldap")
            || fail(c, E_INVALID,
                    "[directory] passwords is on, but agent.conf names no directory. Set [ldap] url there."));
}

const struct check directory_checks[] = {{"The agent can read the cluster's accounts", check_directory}, {0}};
