#include "server/sign_in/handlers.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/http/site.h"

static bool forget_expired(struct ctx *c, void *state)
{
    return db_run(c, "DELETE FROM session WHERE created_at < :now - ?", IN(site.lifetime_seconds))
        && db_run(c, "DELETE FROM link WHERE expires_at < :now", IN())
        && db_run(c, "DELETE FROM throttle WHERE ends_at < :now", IN());
}

static struct worker sweeper = WORKER(.round = forget_expired, .period_ms = 10 * MINUTE * 1000);

static const struct route routes[] = {
    {GET, "/", PUBLIC, show_home, "people/welcome", .is_page_only = true},
    {GET, "/sign-in", PUBLIC, show_page, "people/sign-in", .is_page_only = true},
    {POST, "/sign-in", PUBLIC, sign_in, .form = "/sign-in", .pool = HASHES, .is_page_only = true},
    {POST, "/sign-out", APPLICANT, sign_out, .is_page_only = true},
    {GET, "/forgot-password", PUBLIC, show_page, "people/forgot-password", .is_page_only = true},
    {POST, "/forgot-password", PUBLIC, send_reset_link, .form = "/forgot-password", .is_page_only = true},
    {GET, "/reset-password", PUBLIC, show_reset, "people/reset-password", .is_page_only = true},
    {POST, "/reset-password", PUBLIC, reset_password, .form = "/reset-password", .pool = HASHES, .is_page_only = true},

    {GET, "/account", SIGNED_IN, show_account, "people/account", .menu = "Account"},
    {POST, "/account/password", SIGNED_IN, change_password, .form = "/account", .pool = HASHES, .is_page_only = true},
    {POST, "/account/email", SIGNED_IN, ask_to_change_email, .form = "/account", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {GET, "/confirm-email", PUBLIC, show_email_change, "people/confirm-email", .is_page_only = true},
    {POST, "/confirm-email", PUBLIC, change_email, .form = "/confirm-email", .is_page_only = true},
    {0},
};

const struct feature sign_in_feature = {.routes = routes, .workers = WORKERS(&sweeper)};
