#include "server/core/mirror/settings.h"

#include "agent/client.h"
#include "base/table.h"
#include "server/core/portal/feature.h"
#include "slurm/priority.h"

struct mirror_config mirror_config;

/* [fairshare]. Each is "" unless the config gives it. */
static struct {
    const char *algorithm, *half_life, *reset_period, *dampening;
} configured;

int64_t gpu_readings_stale_seconds(void)
{
    return 3 * mirror_config.prometheus.interval_seconds + 2 * MINUTE;
}

static bool setting_label(struct ctx *c, const char *value, void *target)
{
    return (!*value || text_only(value, LOWER UPPER DIGITS "_", 100)
            || fail(c, E_INVALID, "must be the name of a label, such as Hostname"))
        && setting_text(c, value, target);
}

static int64_t half_life_seconds = 7 * DAY, dampening = 1; /* Slurm's defaults */

static bool keep_text(struct ctx *c, const char *value, void *target)
{
    *(const char **)target = text_copy(c, value);
    return true;
}

static bool read_word(struct ctx *c, const char *value, void *target, const char *words)
{
    return (!*value || text_has_word(words, value)
            || fail(c, E_INVALID, "must be one of %s", j_join(c, j_split(c, words, ' '), ", ")))
        && keep_text(c, value, target);
}

static bool read_algorithm(struct ctx *c, const char *value, void *target)
{
    return read_word(c, value, target, "fair_tree classic off");
}

static bool read_reset_period(struct ctx *c, const char *value, void *target)
{
    return read_word(c, value, target, SLURM_RESET_PERIODS);
}

static bool read_half_life(struct ctx *c, const char *value, void *target)
{
    if (text_equal(value, "0"))
        half_life_seconds = 0;
    else if (*value && !setting_duration(c, value, &half_life_seconds))
        return false;
    return keep_text(c, value, target);
}

static bool read_dampening(struct ctx *c, const char *value, void *target)
{
    return (!*value || setting_count(c, value, &dampening)) && keep_text(c, value, target);
}

const struct setting mirror_settings[] = {
    {"jobs", "history", setting_duration, &mirror_config.history_seconds, "90d"},
    {"retention", "jobs", setting_retention, &mirror_config.jobs_kept_seconds, "forever"},
    {"usage", "keep", setting_duration, &mirror_config.sums_kept_seconds, "1830d"},
    {"fairshare", "read_every", setting_duration, &mirror_config.share_interval_seconds, "1m"},
    {"fairshare", "algorithm", read_algorithm, &configured.algorithm, ""},
    {"fairshare", "half_life", read_half_life, &configured.half_life, ""},
    {"fairshare", "reset_period", read_reset_period, &configured.reset_period, ""},
    {"fairshare", "dampening", read_dampening, &configured.dampening, ""},
    {"prometheus", "url", setting_url, &mirror_config.prometheus.url, ""},
    {"prometheus", "authorization", setting_text, &mirror_config.prometheus.authorization, ""},
    {"prometheus", "interval", setting_duration, &mirror_config.prometheus.interval_seconds, "1m"},
    {"prometheus", "utilisation_query", setting_text, &mirror_config.prometheus.utilisation_query,
     "DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=\"\"} or 100 * DCGM_FI_PROF_GR_ENGINE_ACTIVE{GPU_I_ID!=\"\"}"},
    {"prometheus", "memory_query", setting_text, &mirror_config.prometheus.memory_query,
     "DCGM_FI_DEV_FB_USED * 1048576"},
    {"prometheus", "node_label", setting_label, &mirror_config.prometheus.node_label, ""},
    {0},
};

json_t *share_settings_from_config(struct ctx *c)
{

    return OBJECT(c, {"algorithm", J(*configured.algorithm ? configured.algorithm : "fair_tree")},
                  {"half_life_seconds", J(half_life_seconds)}, {"calc_period_seconds", J(5 * MINUTE)},
                  {"reset_period", J(*configured.reset_period ? configured.reset_period : "none")},
                  {"dampening", J(dampening)}, {"billing", J("sum")}, {"source", J("config")});
}

static bool check_agrees(struct ctx *c, const json_t *of_slurm, const char *given, const char *key, const char *name)
{
    json_t *value = j_get(of_slurm, name);

    return !*given || json_equal(value, j_get(share_settings_from_config(c), name))
        || fail(c, E_INVALID, "[fairshare] %s is %s, but Slurm has %s%s. Remove the line: Slurm's value is used.", key,
                given, cell_written(c, cell_of_json(value)), text_ends(name, "_seconds") ? "s" : "");
}

bool share_settings_check(struct ctx *c)
{
    json_t *of_slurm;

    if (agent_call(c, "shares.settings", j_object(c), &of_slurm))
        return check_agrees(c, of_slurm, configured.algorithm, "algorithm", "algorithm")
            && check_agrees(c, of_slurm, configured.half_life, "half_life", "half_life_seconds")
            && check_agrees(c, of_slurm, configured.reset_period, "reset_period", "reset_period")
            && check_agrees(c, of_slurm, configured.dampening, "dampening", "dampening");
    if (text_equal(configured.algorithm, "off") || (*configured.algorithm && *configured.half_life))
        return recover(c).code;
    return reword(c,
                  "Slurm's settings cannot be read: %s If Slurm is up, install its commands beside the agent, or copy "
                  "[fairshare] algorithm and half_life from slurm.conf into gatehouse.conf.",
                  c->error.message);
}
