/* What accounts give the portal. */
#include "server/core/portal/feature.h"
#include "db/db.h"
#include "server/core/accounts/directory.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/members.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/sessions.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/http/visitor.h"
#include "server/core/portal/events.h"

static bool forget_expired(struct ctx *c, void *state)
{
    return db_run(c, "DELETE FROM session WHERE created_at < :now - ?", IN(site.lifetime_seconds))
        && db_run(c, "DELETE FROM challenge WHERE expires_at < :now", IN())
        && db_run(c, "DELETE FROM link WHERE expires_at < :now", IN()) && throttle_forget_expired(c);
}

static struct worker sweeper = WORKER(.round = forget_expired, .period_ms = 10 * 60 * 1000);

/* What had been decided and not yet done when the old database stopped is done too. */
static bool follow_restore(struct ctx *c)
{
    json_t *members, *people, *each;
    size_t i;

    if (!db_rows(c, "SELECT team_id, person_id FROM gone_member", IN(), &members)
        || !db_column(c, "SELECT id FROM person WHERE state IN ('suspended', 'closed')", IN(), &people))
        return false;
    json_array_foreach (members, i, each)
        if (!members_drop(c, j_int(each, "team_id"), j_int(each, "person_id")))
            return false;
    json_array_foreach (people, i, each)
        if (!events_person_changed(c, json_integer_value(each), STATE_CHANGED))
            return false;
    return true;
}

static bool start(struct ctx *c)
{
    static const struct authenticator sessions_and_tokens = {session_identify, credential_still_holds, session_prove,
                                                             session_proofs};

    authenticator = &sessions_and_tokens;
    password_ask_directory = directory_takes_passwords() ? directory_check_password : NULL;
    return true;
}

const struct feature accounts_feature = {
    .settings = directory_settings,
    .checks = directory_checks,
    .tasks = TASKS(&sync_group_task, &sync_member_task),
    .workers = WORKERS(&sweeper),
    .scopes = SCOPES(&account_scope),
    .start = start,
    .restored = follow_restore,
};
