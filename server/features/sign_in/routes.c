#include "server/features/sign_in/factor.h"

#include "db/db.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/feature.h"
#include "server/features/sign_in/handlers.h"
#include "server/features/sign_in/seal.h"
#include "server/features/sign_in/sign_in.h"
#include "server/features/sign_in/totp.h"

bool admins_need_second_factor;

static bool limit_rights(struct ctx *c)
{
    if (!c->actor.is_admin || !admins_need_second_factor)
        return true;
    return db_one(c, "SELECT count(*) FROM second_factor WHERE person_id = :me", IN(), OUT(&c->actor.is_admin));
}

static bool follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    struct person person;

    if (change == CREDENTIALS_VOIDED)
        return db_run(c, "DELETE FROM second_factor WHERE person_id = ?", IN(person_id));
    if (change != PASSWORD_REPLACED)
        return true;
    return people_get(c, person_id, &person)
        && message_alert(
               c, person_id, "Your password was changed",
               text_format(
                   c,
                   "The password of %s has been changed, and every browser was signed out.\n\n"
                   "If that was not you, choose a new one, check your SSH keys and API tokens, and tell an admin:\n%s",
                   person.username, site_link(c, "/forgot-password")));
}

static bool start(struct ctx *c)
{
    return seal_stored_secrets(c) && totp_start(c);
}

static bool reset_from_command(struct ctx *c, char **arguments)
{
    struct person person;

    return people_named(c, arguments[0], &person) && factor_reset(c, &person);
}

static const struct setting settings[] = {
    {"sign_in", "admins_need_second_factor", setting_switch, &admins_need_second_factor, "no"},
    {0},
};

static const struct command commands[] = {
    {"second-factor reset", "USER", "Takes away someone's second factor, and signs them out everywhere.", 1,
     reset_from_command},
    {0},
};

static const struct route routes[] = {
    {GET, "/", PUBLIC, show_home, "sign_in/welcome", .is_page_only = true},
    {GET, "/sign-in", PUBLIC, show_sign_in, "sign_in/sign-in", .is_page_only = true},
    {POST, "/sign-in", PUBLIC, sign_in, .form = "/sign-in", .pool = HASHES, .is_page_only = true},
    {GET, "/sign-in/code", PUBLIC, show_challenge, "sign_in/code", .is_page_only = true},
    {POST, "/sign-in/code", PUBLIC, answer_challenge, .form = "/sign-in/code", .is_page_only = true},
    {POST, "/sign-out", APPLICANT, sign_out, .is_page_only = true},
    {GET, "/forgot-password", PUBLIC, show_sign_in, "sign_in/forgot-password", .is_page_only = true},
    {POST, "/forgot-password", PUBLIC, send_reset_link, .form = "/forgot-password", .is_page_only = true},
    {GET, "/reset-password", PUBLIC, show_reset, "sign_in/reset-password", .is_page_only = true},
    {POST, "/reset-password", PUBLIC, reset_password, .form = "/reset-password", .pool = HASHES, .is_page_only = true},

    {GET, "/account", APPLICANT, show_account, "sign_in/account", .menu = "Account", .menu_group = MENU_PERSONAL},
    {POST, "/account/password", APPLICANT, change_password, .form = "/account", .pool = HASHES, .is_page_only = true},
    {POST, "/account/password-link", SIGNED_IN, ask_for_first_password, .form = "/account", .is_page_only = true},
    {POST, "/account/email", APPLICANT, ask_to_change_email, .form = "/account", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {GET, "/confirm-email", PUBLIC, show_email_change, "sign_in/confirm-email", .is_page_only = true},
    {POST, "/confirm-email", PUBLIC, change_email, .form = "/confirm-email", .is_page_only = true},

    {GET, "/account/second-factor", SIGNED_IN, show_factor, "sign_in/second-factor", .is_page_only = true,
     .writes = true},
    {POST, "/account/second-factor", SIGNED_IN, turn_factor_on, "sign_in/recovery-codes",
     .form = "/account/second-factor", .pool = HASHES, .is_page_only = true, .needs_recent_sign_in = true},
    {DELETE, "/account/second-factor", SIGNED_IN, turn_factor_off, .form = "/account/second-factor",
     .is_page_only = true},
    {POST, "/account/recovery-codes", SIGNED_IN, renew_recovery_codes, "sign_in/recovery-codes",
     .form = "/account/second-factor", .is_page_only = true},

    {GET, "/account/sign-ins", SIGNED_IN, list_sessions, "sign_in/sessions"},
    {DELETE, "/account/sign-ins", SIGNED_IN, end_other_sessions, .scope = &account_scope},
    {DELETE, "/account/sign-ins/:id", SIGNED_IN, end_session, .scope = &account_scope},

    {GET, "/users/:name/sign-in", ADMIN, show_ways_in, "sign_in/person", .is_page_only = true},
    {DELETE, "/users/:name/second-factor", ADMIN, reset_factor, .form = "/users/:name/sign-in", .pool = HASHES,
     .is_page_only = true, .needs_recent_sign_in = true},
    {0},
};

const struct feature sign_in_feature = {
    .settings = settings,
    .routes = routes,
    .commands = commands,
    .checks = (const struct check[]){{"The key to second factors opens them all", seal_check}, {0}},
    .start = start,
    .person_changed = follow_person,
    .limit_rights = limit_rights,
    .prepare_backup = seal_stored_secrets,
};
