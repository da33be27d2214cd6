#include "server/features/usage/idle.h"

#include "server/core/portal/feature.h"
#include "server/features/usage/handlers.h"

struct usage_config usage_config;

static const struct setting settings[] = {

    {"usage", "idle_after", setting_duration, &usage_config.idle_seconds, "30m"},
    {"usage", "idle_mail", setting_switch, &usage_config.mails_idle, "yes"},

    {0},
};

static const struct route routes[] = {
    {GET, "/usage", SIGNED_IN, show_usage, "usage/index"},
    {GET, "/usage/export", SIGNED_IN, export_usage, "usage/index"},
    {GET, "/usage/efficiency", SIGNED_IN, show_efficiency, "usage/efficiency"},
    {GET, "/usage/efficiency/export", SIGNED_IN, export_efficiency, "usage/efficiency"},
    {GET, "/usage/queue", SIGNED_IN, show_queue, "usage/queue"},
    {POST, "/usage/queue/cancel", SIGNED_IN, cancel_in_queue, .form = "/usage/queue", .pool = WAITS,
     .is_page_only = true},
    {GET, "/usage/cluster", ADMIN, show_cluster_history, "usage/cluster"},
    {0},
};

const struct feature usage_feature = {
    .settings = settings, .routes = routes, .workers = WORKERS(&idle_teller), .job_panel = show_job_efficiency};
