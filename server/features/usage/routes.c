#include "server/features/usage/idle.h"

#include "server/core/portal/feature.h"
#include "server/core/requests/requests.h"
#include "server/features/jobs/jobs.h"
#include "server/features/usage/handlers.h"
#include "server/features/usage/idle_policy.h"
#include "server/features/usage/statement.h"

struct usage_config usage_config;

static const struct setting settings[] = {

    {"usage", "idle_after", setting_duration, &usage_config.idle_seconds, "30m"},
    {"usage", "idle_mail", setting_switch, &usage_config.mails_idle, "yes"},
    {"usage", "idle_policy", setting_idle_mode, &idle_policy.mode, "off"},
    {"usage", "idle_grace", setting_duration, &idle_policy.grace_seconds, "1h"},
    {"usage", "idle_exempt", setting_exemptions, &idle_policy.exempt, ""},
    {"usage", "gpu_hour_price", setting_price, &statement_config.gpu_hour_price, "0"},
    {"usage", "cpu_hour_price", setting_price, &statement_config.cpu_hour_price, "0"},
    {"usage", "currency", setting_text, &statement_config.currency, ""},
    {"usage", "statement_mail", setting_switch, &statement_config.is_mailed, "yes"},

    {0},
};

static const struct route routes[] = {
    {GET, "/usage", SIGNED_IN, show_usage, "usage/index", .menu = "Usage", .menu_group = MENU_RESOURCES},
    {GET, "/usage/export", SIGNED_IN, export_usage, "usage/index"},
    {GET, "/usage/efficiency", SIGNED_IN, show_efficiency, "usage/efficiency"},
    {GET, "/usage/efficiency/export", SIGNED_IN, export_efficiency, "usage/efficiency"},
    {GET, "/usage/queue", SIGNED_IN, show_queue, "usage/queue"},
    {POST, "/usage/queue/cancel", SIGNED_IN, cancel_in_queue, .form = "/usage/queue", .pool = WAITS,
     .is_page_only = true},
    {POST, "/usage/queue/caps", SIGNED_IN, cap_member, .form = "/usage/queue", .scope = &requests_scope, .pool = WAITS},
    {GET, "/usage/waste", SIGNED_IN, show_waste, "usage/waste"},
    {POST, "/jobs/:id/keep", SIGNED_IN, keep_job, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {GET, "/usage/statement", SIGNED_IN, show_statement, "usage/statement"},
    {GET, "/usage/statement/export", SIGNED_IN, export_statement, "usage/statement"},
    {POST, "/usage/statement/grant", SIGNED_IN, name_grant, .form = "/usage/statement", .scope = &requests_scope},
    {GET, "/usage/cluster", ADMIN, show_cluster_history, "usage/cluster"},
    {0},
};

const struct feature usage_feature = {.settings = settings,
                                      .routes = routes,
                                      .workers = WORKERS(&idle_teller, &idle_policy_worker, &statement_mailer),
                                      .job_panel = show_job_efficiency};
