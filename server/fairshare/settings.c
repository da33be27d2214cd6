#include "server/fairshare/settings.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/table.h"
#include "slurm/priority.h"

struct fairshare_config fairshare_config;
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

static bool read_boost_factor(struct ctx *c, const char *value, void *target)
{
    int64_t *factor = target;

    return (text_to_int(value, factor) && *factor >= LEAST_BOOST_FACTOR && *factor <= MOST_BOOST_FACTOR)
        || fail(c, E_INVALID, "must be a whole number from %d to %d", LEAST_BOOST_FACTOR, MOST_BOOST_FACTOR);
}

const struct setting fairshare_settings[] = {
    {"fairshare", "read_every", setting_duration, &fairshare_config.read_seconds, "1m"},
    {"fairshare", "boost_factor", read_boost_factor, &fairshare_config.boost_factor, "2"},
    {"fairshare", "longest_boost", setting_duration, &fairshare_config.longest_boost_seconds, "90d"},
    {"fairshare", "algorithm", read_algorithm, &fairshare_config.algorithm, ""},
    {"fairshare", "half_life", read_half_life, &fairshare_config.half_life, ""},
    {"fairshare", "reset_period", read_reset_period, &fairshare_config.reset_period, ""},
    {"fairshare", "dampening", read_dampening, &fairshare_config.dampening, ""},
    {0},
};

json_t *settings_from_config(struct ctx *c)
{
    const struct fairshare_config *given = &fairshare_config;

    return OBJECT(c, {"algorithm", J(*given->algorithm ? given->algorithm : "fair_tree")},
                  {"half_life_seconds", J(half_life_seconds)}, {"calc_period_seconds", J(5 * MINUTE)},
                  {"reset_period", J(*given->reset_period ? given->reset_period : "none")}, {"dampening", J(dampening)},
                  {"billing", J("sum")}, {"source", J("config")});
}

static bool check_agrees(struct ctx *c, const json_t *of_slurm, const char *given, const char *key, const char *name)
{
    json_t *value = j_get(of_slurm, name);

    return !*given || json_equal(value, j_get(settings_from_config(c), name))
        || fail(c, E_INVALID, "[fairshare] %s is %s, but Slurm has %s%s. Remove the line: Slurm's value is used.", key,
                given, cell_written(c, cell_of_json(value)), text_ends(name, "_seconds") ? "s" : "");
}

static bool check_settings(struct ctx *c)
{
    const struct fairshare_config *given = &fairshare_config;
    json_t *of_slurm;

    if (agent_call(c, "shares.settings", j_object(c), &of_slurm))
        return check_agrees(c, of_slurm, given->algorithm, "algorithm", "algorithm")
            && check_agrees(c, of_slurm, given->half_life, "half_life", "half_life_seconds")
            && check_agrees(c, of_slurm, given->reset_period, "reset_period", "reset_period")
            && check_agrees(c, of_slurm, given->dampening, "dampening", "dampening");
    if (text_equal(given->algorithm, "off") || (*given->algorithm && *given->half_life))
        return recover(c).code;
    return reword(c,
                  "Slurm's settings cannot be read: %s If Slurm is up, install its commands beside the agent, or copy "
                  "[fairshare] algorithm and half_life from slurm.conf into gatehouse.conf.",
                  c->error.message);
}

const struct check fairshare_checks[] = {{"Fair-share's settings are known", check_settings}, {0}};
