#include "server/features/fairshare/forecast.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/mirror/charges.h"

#include <math.h>
#include <sys/param.h>

enum { POINTS = 15, POINTS_PER_HALF_LIFE = 7 };
#define FARTHEST_SECONDS (3650.0 * DAY)

static double number(const json_t *object, const char *key)
{
    return json_number_value(j_get(object, key));
}

/* A group's share is in proportion to its shares' part of those beside it. */
static bool plan_shares(struct ctx *c, const char *group, struct outlook *o)
{
    return db_rows(c,
                   "WITH own AS (SELECT team.id, shares, base, (SELECT total(shares) FROM mirror.share AS other"
                   " WHERE other.parent = share.parent AND other.shares > 0) AS all_shares FROM team"
                   " JOIN raised_shares ON team_id = team.id JOIN mirror.share ON account = name AND username = ''"
                   " AND shares = written WHERE name = :group AND base > 0), open AS (SELECT factor, ends_at"
                   " FROM boost JOIN own ON team_id = own.id WHERE NOT is_over), later AS (SELECT ends_at,"
                   " base * (SELECT coalesce(max(factor), 1) FROM open AS rest"
                   " WHERE rest.ends_at > open.ends_at) AS remaining FROM open, own) SELECT 0 AS 'from',"
                   " :share AS share UNION SELECT max(ends_at - :usage_at, 1),"
                   " :share * remaining / (all_shares - shares + remaining) * all_shares / shares FROM later, own"
                   " ORDER BY 1",
                   IN(group, o->share, o->reading.usage_at), &o->shares);
}

static double share_after(const struct outlook *o, double seconds)
{
    double share = o->share;

    for (size_t i = 0; i < json_array_size(o->shares); i++)
        if (number(json_array_get(o->shares, i), "from") <= seconds)
            share = number(json_array_get(o->shares, i), "share");
    return share;
}

bool outlook_of(struct ctx *c, const char *group, struct outlook *o)
{
    if (!standing_reading(c, &o->reading)
        || !db_row(c,
                   "SELECT own.cluster_share, own.budgets_json, own.gpu_rate, own.cpu_rate, own.billing_rate,"
                   " pool.raw_usage AS pool_usage, pool.billing_rate AS pool_rate, root.raw_usage AS root_usage,"
                   " root.billing_rate AS root_rate FROM mirror.share AS own"
                   " JOIN mirror.share AS pool ON pool.account = own.pool AND pool.username = ''"
                   " JOIN mirror.share AS root ON root.parent = '' AND root.username = ''"
                   " WHERE own.account = ? AND own.username = ''",
                   IN(group), &o->own))
        return false;

    json_t *settings = o->reading.settings;
    o->decay = decay_of(j_int(settings, "half_life_seconds"), j_int(settings, "calc_period_seconds"));
    o->group = (struct pace){number(o->own, "pool_usage"), number(o->own, "pool_rate")};
    o->cluster = (struct pace){number(o->own, "root_usage"), number(o->own, "root_rate")};
    o->share = number(o->own, "cluster_share");
    o->reset_at = next_reset(or_empty(j_text(settings, "reset_period")), o->reading.usage_at);
    return plan_shares(c, group, o);
}

static double part_after(const struct outlook *o, struct pace group, struct pace cluster, double seconds)
{
    double all = usage_after(o->decay, cluster, seconds);

    return all > 0 ? MIN(usage_after(o->decay, group, seconds) / all, 1) : 0;
}

/* What would come after a reset never comes. */
static const char *time_after(struct ctx *c, const struct outlook *o, double seconds)
{
    if (seconds < 0 || seconds > FARTHEST_SECONDS)
        return NULL;

    int64_t time = o->reading.usage_at + llround(seconds);
    return o->reset_at && time >= o->reset_at ? NULL : clock_rfc3339(c, time);
}

/* When the share of step `i` gives way to the next. */
static double end_of_step(const struct outlook *o, size_t i)
{
    return i + 1 < json_array_size(o->shares) ? number(json_array_get(o->shares, i + 1), "from") : INFINITY;
}

/* When the group is within its share to stay: the last share that it begins above decides. */
static const char *recovery(struct ctx *c, const struct outlook *o, struct pace group, struct pace cluster)
{
    double share = o->share;

    for (size_t i = 0; i < json_array_size(o->shares); i++) {
        const json_t *step = json_array_get(o->shares, i);
        if (part_after(o, group, cluster, number(step, "from")) > number(step, "share"))
            share = number(step, "share");
    }
    const char *time = time_after(c, o, seconds_until_part(o->decay, group, cluster, share));
    return time || !o->reset_at ? time : clock_rfc3339(c, o->reset_at);
}

/* When a group that is within its share passes it, by using more or as a boost ends. */
static const char *excess(struct ctx *c, const struct outlook *o)
{
    for (size_t i = 0; i < json_array_size(o->shares); i++) {
        double from = number(json_array_get(o->shares, i), "from"),
               share = number(json_array_get(o->shares, i), "share");
        double crossing = seconds_until_part(o->decay, o->group, o->cluster, share);
        if (i && part_after(o, o->group, o->cluster, from) > share)
            return time_after(c, o, from);
        if (o->group.rate > share * o->cluster.rate && crossing >= from && crossing < end_of_step(o, i))
            return time_after(c, o, crossing);
    }
    return NULL;
}

json_t *outlook_forecast(struct ctx *c, const struct outlook *o)
{
    int64_t half_life = j_int(o->reading.settings, "half_life_seconds");
    int64_t period = MAX(j_int(o->reading.settings, "calc_period_seconds"), 1);
    int64_t step = half_life ? MAX(half_life / POINTS_PER_HALF_LIFE / period, 1) * period : DAY;
    struct pace stopped = {o->group.usage, 0}, without = {o->cluster.usage, MAX(o->cluster.rate - o->group.rate, 0)};
    bool is_over = o->group.usage > o->share * o->cluster.usage;
    json_t *points = j_array(c);

    for (int64_t i = 0; i < POINTS && time_after(c, o, (double)(i * step)); i++) {
        double seconds = (double)(i * step);

        j_push(points, OBJECT(c, {"at", J(time_after(c, o, seconds))}, {"cluster_share", J(share_after(o, seconds))},
                              {"raw_usage_if_stopped", J(usage_after(o->decay, stopped, seconds))},
                              {"raw_usage_if_continuing", J(usage_after(o->decay, o->group, seconds))},
                              {"used_if_stopped", J(part_after(o, stopped, without, seconds))},
                              {"used_if_continuing", J(part_after(o, o->group, o->cluster, seconds))}));
    }
    return OBJECT(c, {"is_over", J(is_over)}, {"rate", J(o->group.rate)}, {"others_rate", J(without.rate)},
                  {"recovers_if_stopped_at", J(is_over ? recovery(c, o, stopped, without) : NULL)},
                  {"recovers_if_continuing_at", J(is_over ? recovery(c, o, o->group, o->cluster) : NULL)},
                  {"exceeds_if_continuing_at", J(is_over ? NULL : excess(c, o))},
                  {"resets_at", J(o->reset_at ? clock_rfc3339(c, o->reset_at) : NULL)}, {"points", J(points)});
}

json_t *outlook_budgets(struct ctx *c, const struct outlook *o)
{
    json_t *budgets = j_array(c), *budget;
    size_t i;

    json_array_foreach (j_get(o->own, "budgets"), i, budget) {
        const char *tres = j_text(budget, "tres");
        const char *rate = text_equal(tres, "gres/gpu") ? "gpu_rate"
                         : text_equal(tres, "cpu")      ? "cpu_rate"
                         : text_equal(tres, "billing")  ? "billing_rate"
                                                        : NULL;
        struct pace pace = {number(budget, "used_seconds"), rate ? number(o->own, rate) : 0};
        double limit = number(budget, "limit_minutes") * MINUTE, left = seconds_until_usage(o->decay, pace, limit);

        j_push(budgets,
               OBJECT(c, {"tres", J(tres)}, {"limit_hours", J(limit / HOUR)}, {"used_hours", J(pace.usage / HOUR)},
                      {"is_spent", J((bool)(left == 0))}, {"rate", rate ? J(pace.rate) : json_null()},
                      {"runs_out_at", J(left > 0 ? time_after(c, o, left) : NULL)}));
    }
    return budgets;
}

static bool exceeds_budget(const struct outlook *o, const struct planned_job *job, double rate)
{
    json_t *budget;
    size_t i;

    json_array_foreach (j_get(o->own, "budgets"), i, budget) {
        const char *tres = j_text(budget, "tres");
        double amount = text_equal(tres, "gres/gpu") ? (double)job->resources.gpus
                      : text_equal(tres, "cpu")      ? (double)job->resources.cpus
                      : text_equal(tres, "billing")  ? rate
                                                     : 0;
        double needed = amount * (double)job->tasks * (double)job->seconds;

        if (needed > 0 && needed > number(budget, "limit_minutes") * MINUTE - number(budget, "used_seconds"))
            return true;
    }
    return false;
}

bool outlook_with_job(struct ctx *c, const struct outlook *o, const struct planned_job *job, json_t **effect)
{
    double rate, seconds = (double)job->seconds;

    if (!charges_rate(c, o->reading.settings, job->partition, job->qos, job->gpu_type, job->resources, &rate))
        return false;

    double added = rate * (double)job->tasks;
    struct pace group = {o->group.usage, o->group.rate + added}, cluster = {o->cluster.usage, o->cluster.rate + added};
    double with = part_after(o, group, cluster, seconds), without = part_after(o, o->group, o->cluster, seconds);
    struct buffer words = buffer_new(c);

    if (added == 0)
        buffer_add(&words, "This job is not charged, so it does not change the group's standing.");
    else if (o->cluster.usage == o->group.usage && o->cluster.rate == o->group.rate)
        buffer_add(&words, "No other group has used the cluster lately. This job counts against yours once one does.");
    else
        buffer_format(&words,
                      "If it starts now and runs to its limit, the group's part of recent use will then be %s, "
                      "against %s without it. That is %s its share of %s.",
                      percent_text(c, with), percent_text(c, without),
                      with > share_after(o, seconds) ? "over" : "within", percent_text(c, share_after(o, seconds)));
    *effect = OBJECT(c, {"summary", J(words.data)}, {"charge_hours", J(added * seconds / HOUR)},
                     {"cluster_share", J(share_after(o, seconds))}, {"used_with", J(with)},
                     {"used_without", J(without)}, {"exceeds_budget", J(exceeds_budget(o, job, rate))});
    return true;
}

bool fairshare_effect_of(struct ctx *c, const char *group, const struct planned_job *job, json_t **effect)
{
    struct outlook outlook;

    *effect = NULL;
    if (!outlook_of(c, group, &outlook))
        return recover_from(c, E_NOT_FOUND);
    if (outlook.reading.is_off || !job->seconds)
        return true;
    return outlook_with_job(c, &outlook, job, effect) || recover_from(c, E_NOT_FOUND);
}
