/* Which of the agent's users the site has locked, expired or deleted in its own directory. */
#include "agent/daemon/directory/backend.h"
#include "agent/daemon/directory/listing.h"
#include "agent/daemon/directory/session.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"

#include <grp.h>
#include <pwd.h>
#include <shadow.h>
#include <stdlib.h>

#define ATTRIBUTES                                                                                                     \
    "shadowExpire pwdAccountLockedTime nsAccountLock userAccountControl accountExpires krbPrincipalExpiration"
#define LOCKED_BY_AN_ADMIN                                                                                             \
    "000001010000Z" /* any other time is a lockout for wrong passwords, which a stranger can cause */
#define WINDOWS_EPOCH INT64_C(-11644473600)
#define WINDOWS_TICKS_PER_SECOND 10000000

enum { ACCOUNT_DISABLED = 2 }; /* in Active Directory's userAccountControl */

static bool day_has_come(int64_t day)
{
    return day > 0 && day <= clock_now() / DAY;
}

/* A bare "!" only means that there has never been a password. */
static const char *cause_in_name_service(const char *name)
{
    const struct passwd *entry = getpwnam(name);

    if (!entry)
        return "deleted";

    const struct spwd *shadow = getspnam(name);
    if (shadow && day_has_come(shadow->sp_expire))
        return "expired";
    return shadow && (text_starts(shadow->sp_pwdp, "!$") || text_equal(shadow->sp_pwdp, "!*")) ? "locked" : NULL;
}

static bool describe_user(struct ctx *c, const char *name, json_t *item, void *state)
{
    j_set(item, "cause", cause_in_name_service(name));
    return true;
}

static int64_t number_in(const json_t *entry, const char *attribute)
{
    return strtoll(or_empty(entry_value(entry, attribute)), NULL, 10);
}

static const char *cause_in_entry(struct ctx *c, const json_t *entry)
{
    const char *principal_ends = entry_value(entry, "krbPrincipalExpiration");
    int64_t ticks = number_in(entry, "accountExpires");

    if (text_equal(entry_value(entry, "pwdAccountLockedTime"), LOCKED_BY_AN_ADMIN)
        || text_equal(text_lower(c, or_empty(entry_value(entry, "nsAccountLock"))), "true")
        || (number_in(entry, "userAccountControl") & ACCOUNT_DISABLED))
        return "locked";
    if (day_has_come(number_in(entry, "shadowExpire"))
        || (ticks > 0 && WINDOWS_EPOCH + ticks / WINDOWS_TICKS_PER_SECOND <= clock_now())
        || (principal_ends && strcmp(principal_ends, clock_format(c, clock_now(), "%Y%m%d%H%M%SZ")) <= 0))
        return "expired";
    return NULL;
}

static bool describe_entry(struct ctx *c, const char *name, json_t *item, void *session)
{
    json_t *entry = NULL;

    if (!session_find_user(c, session, name, ATTRIBUTES, &entry) && !recover_from(c, E_CONFLICT))
        return false;
    j_set(item, "cause", entry ? cause_in_entry(c, entry) : NULL);
    return true;
}

static bool send_entries(struct ctx *c, struct call *call, struct session *session)
{
    return listing_add_each(c, call, call->arguments, describe_entry, "entry", session);
}

/* An outage must not pass for everyone's having been deleted. */
static bool check_name_service(struct ctx *c)
{
    return backend_reach(c)
        && (getgrnam(config.managed_group) || backend_fail_unresolved(c, "group", config.managed_group));
}

bool verb_directory_standing(struct ctx *c, struct call *call)
{
    json_t *users = record_names(c, "users");

    json_array_extend(users, record_names(c, SIGN_IN_ONLY));

    return check_name_service(c) && listing_begin(c, call)
        && listing_add_each(c, call, users, describe_user, "user", NULL)
        && (!*config.ldap.url || in_session(c, &(struct call){users, call->result, call->client}, send_entries))
        && check_name_service(c) && listing_end(c, call);
}
