#include "slurm/priority.h"

#include "base/clock.h"
#include "base/process.h"
#include "slurm/commands.h"
#include "slurm/control.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

enum { FIRST_VERSION_WITH_CONF = 45 };

json_t *slurm_config_from_text(struct ctx *c, const char *text)
{
    json_t *config = j_object(c);

    for (char **line = text_split(c, text, '\n'); *line; line++) {
        char *value = *line;
        const char *name = strsep(&value, "=");

        if (value)
            j_set(config, text_trim(c, name), text_trim(c, value));
    }
    return config;
}

/* The case of a name differs between releases. A list comes as its words with commas, in lower case. */
static const char *value_of(struct ctx *c, const json_t *config, const char *name)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)config, key, value)
        if (strcasecmp(key, name) == 0)
            return json_is_integer(value) ? text_of_int(c, (int64_t)json_integer_value(value))
                 : json_is_array(value)   ? text_lower(c, j_join(c, value, ","))
                                          : text_lower(c, or_empty(json_string_value(value)));
    return "";
}

/* [DAYS-]HH:MM:SS */
static bool read_seconds(struct ctx *c, const char *text, int64_t *seconds)
{
    char **halves = text_split(c, text, '-'), **parts = text_split(c, halves[1] ? halves[1] : text, ':');
    int64_t days = 0, hours, minutes;

    if (strlen(text) > 16 || (halves[1] && !text_to_int(halves[0], &days)) || !parts[1] || !parts[2]
        || !text_to_int(parts[0], &hours) || !text_to_int(parts[1], &minutes) || !text_to_int(parts[2], seconds))
        return fail(c, E_UNAVAILABLE, "Slurm's settings have \"%.40s\" where a length of time should be.", text);
    *seconds += days * DAY + hours * HOUR + minutes * MINUTE;
    return true;
}

bool slurm_read_priority(struct ctx *c, const json_t *config, json_t **settings)
{
    const char *type = value_of(c, config, "PriorityType"), *reset = value_of(c, config, "PriorityUsageResetPeriod");
    json_t *flags = j_split(c, value_of(c, config, "PriorityFlags"), ',');
    bool is_multifactor = text_equal(type, "priority/multifactor");
    /* REST names the flag when it is set, and scontrol when it is not. */
    bool is_fair_tree = json_is_array(j_get(config, "PriorityFlags")) ? j_includes(flags, "fair_tree")
                                                                      : !j_includes(flags, "no_fair_tree");
    bool is_on = is_multifactor && !text_equal(value_of(c, config, "PriorityWeightFairShare"), "0");
    int64_t half_life = 0, period = 0, dampening = strtoll(value_of(c, config, "FairShareDampeningFactor"), NULL, 10);

    if (!*type)
        return fail(c, E_UNAVAILABLE, "Slurm's settings hold no PriorityType.");
    if (is_multifactor
        && !(read_seconds(c, value_of(c, config, "PriorityDecayHalfLife"), &half_life)
             && read_seconds(c, value_of(c, config, "PriorityCalcPeriod"), &period)))
        return false;
    *settings = OBJECT(c, {"algorithm", J(is_on ? is_fair_tree ? "fair_tree" : "classic" : "off")},
                       {"half_life_seconds", J(half_life)}, {"calc_period_seconds", J(period)},
                       {"reset_period", J(text_has_word(SLURM_RESET_PERIODS, reset) ? reset : "none")},
                       {"dampening", J(MAX(dampening, 1))},
                       {"billing", J(j_includes(flags, "max_tres_gres") ? "max_gres"
                                     : j_includes(flags, "max_tres")    ? "max"
                                                                        : "sum")});
    return true;
}

bool slurm_priority_settings(struct ctx *c, const struct slurm *slurm, json_t **settings)
{
    const char *output;
    json_t *reply;

    if (slurm->version >= FIRST_VERSION_WITH_CONF) {
        if (slurm_call(c, slurm, "GET", "slurm/conf", NULL, &reply)
            && slurm_read_priority(c, j_get(reply, "slurm_conf"), settings))
            return true;
        recover(c);
    }
    return slurm_run(c, slurm, ARGV("scontrol", "show", "config"), &output)
        && slurm_read_priority(c, slurm_config_from_text(c, output), settings);
}

const char *slurm_billing_weights(const json_t *partition)
{
    const char *weights = j_text(partition, "tres.billing_weights");

    return or_empty(weights ? weights : j_text(partition, "billing_weights"));
}

double slurm_usage_factor(const json_t *qos)
{
    json_t *value = j_get(qos, "usage_factor");

    if (json_is_object(value))
        value = j_bool(value, "set") ? j_get(value, "number") : NULL;
    return json_is_number(value) && json_number_value(value) >= 0 ? json_number_value(value) : 1;
}

static double part_of_type(const json_t *gpu_types, const char *type)
{
    int64_t all = 0, matching = 0;
    json_t *each;
    size_t i;

    json_array_foreach (gpu_types, i, each) {
        all += j_int(each, "total");
        matching += strcasecmp(or_empty(j_text(each, "type")), type) == 0 ? j_int(each, "total") : 0;
    }
    return all ? (double)matching / (double)all : 0;
}

static double amount_of(const char *name, struct tres job, const json_t *gpu_types)
{
    if (text_starts(name, "gres/gpu:"))
        return (double)job.gpus * part_of_type(gpu_types, strchr(name, ':') + 1);
    return (double)(text_equal(name, "cpu")        ? job.cpus
                    : text_equal(name, "node")     ? job.nodes
                    : text_equal(name, "mem")      ? job.memory_bytes >> 20
                    : text_equal(name, "gres/gpu") ? job.gpus
                                                   : 0);
}

/* "Mem=0.25G" is 0.25 for each GiB, where Slurm counts MiB; "CPU=1K" is 1 for 1,024 of them. */
static double weight_in(const char *name, const char *text)
{
    const char *units = text_equal(name, "mem") ? "gtp" : "kmgtp";
    char *unit;
    double weight = strtod(text, &unit);
    const char *last = *unit ? strchr(units, *unit) : NULL;

    for (const char *step = units; last && step <= last; step++)
        weight /= 1024;
    return weight;
}

double slurm_billing_rate(struct ctx *c, const char *weights, const char *billing, struct tres job,
                          const json_t *gpu_types)
{
    double sum = 0, most = 0;

    if (text_is_empty(weights))
        return (double)job.cpus;
    for (char **part = text_split(c, text_lower(c, weights), ','); *part; part++) {
        char *value = *part;
        const char *name = strsep(&value, "=");
        double charge = value ? weight_in(name, value) * amount_of(name, job, gpu_types) : 0;

        if (text_equal(billing, "max") || (text_equal(billing, "max_gres") && !text_starts(name, "gres/")))
            most = MAX(most, charge);
        else
            sum += charge;
    }
    return sum + most;
}
