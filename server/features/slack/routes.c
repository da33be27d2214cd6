#include "server/features/slack/slack.h"

#include "notify/slack.h"
#include "server/core/accounts/tokens.h"
#include "server/core/portal/feature.h"

struct slack_app slack_app;

static bool setting_channel(struct ctx *c, const char *value, void *target)
{
    return (!*value || slack_is_channel_id(value)
            || fail(c, E_INVALID, "must be a channel's id, such as C012ABCDEF, not its name"))
        && setting_text(c, value, target);
}

static const struct setting settings[] = {
    {"slack", "signing_secret_file", setting_path, &slack_app.signing_secret_file, ""},
    {"slack", "admin_channel", setting_channel, &slack_app.admin_channel, ""},
    {"slack", "approval_buttons", setting_switch, &slack_app.has_approval_buttons, "no"},
    {0},
};

/* A linked member acts as the account, so linking one that the email does not vouch for is guarded like a new token. */
static const struct route routes[] = {
    {GET, "/slack", SIGNED_IN, show_slack, "slack/index"},
    {POST, "/slack/link", SIGNED_IN, link_by_email, .form = "/slack", .scope = &account_scope, .pool = WAITS},
    {DELETE, "/slack/link", SIGNED_IN, unlink_member, .scope = &account_scope},
    {POST, "/slack/codes", SIGNED_IN, send_code, .form = "/slack", .scope = &account_scope, .pool = WAITS},
    {POST, "/slack/proof", SIGNED_IN, take_code, .form = "/slack", .pool = HASHES, .is_page_only = true,
     .needs_recent_sign_in = true},
    {DELETE, "/slack/channels/:group", SIGNED_IN, unlink_channel, .scope = &account_scope},
    {POST, "/slack/command", PUBLIC, answer_command, .pool = WAITS, .is_page_only = true, .is_webhook = true},
    {POST, "/slack/interact", PUBLIC, answer_button, .pool = WAITS, .is_page_only = true, .is_webhook = true},
    {0},
};

const struct feature slack_feature = {.settings = settings,
                                      .routes = routes,
                                      .tasks = TASKS(&slack_post_task),
                                      .workers = WORKERS(&slack_inbox_watcher),
                                      .start = slack_read_signing_secret};
