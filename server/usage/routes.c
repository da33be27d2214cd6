#include "server/feature.h"
#include "server/usage/archive.h"
#include "server/usage/handlers.h"
#include "server/usage/keeper.h"
#include "server/usage/prometheus.h"
#include "server/usage/settings.h"

struct usage_config usage_config;

static bool setting_label(struct ctx *c, const char *value, void *target)
{
    return (!*value || text_only(value, LOWER UPPER DIGITS "_", 100)
            || fail(c, E_INVALID, "must be the name of a label, such as Hostname"))
        && setting_text(c, value, target);
}

static const struct setting settings[] = {
    {"usage", "keep", setting_duration, &usage_config.keep_seconds, "1830d"},
    {"usage", "idle_after", setting_duration, &usage_config.idle_seconds, "30m"},
    {"usage", "idle_mail", setting_switch, &usage_config.mails_idle, "yes"},
    {"prometheus", "url", setting_url, &usage_config.url, ""},
    {"prometheus", "authorization", setting_text, &usage_config.authorization, ""},
    {"prometheus", "interval", setting_duration, &usage_config.interval_seconds, "1m"},
    {"prometheus", "utilisation_query", setting_text, &usage_config.utilisation_query,
     "DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=\"\"} or 100 * DCGM_FI_PROF_GR_ENGINE_ACTIVE{GPU_I_ID!=\"\"}"},
    {"prometheus", "memory_query", setting_text, &usage_config.memory_query, "DCGM_FI_DEV_FB_USED * 1048576"},
    {"prometheus", "node_label", setting_label, &usage_config.node_label, ""},
    {0},
};

static bool start(struct ctx *c)
{
    return archive_start(c) && usage_keeper_open(c);
}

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

static const struct check checks[] = {{"Prometheus, if one is named, has the use of the GPUs", prometheus_check}, {0}};

const struct feature usage_feature = {.settings = settings,
                                      .routes = routes,
                                      .checks = checks,
                                      .workers = WORKERS(&usage_keeper, &archivist),
                                      .start = start};
