#include "server/features/fairshare/page.h"

#include "db/db.h"
#include "server/core/http/charts.h"
#include "server/features/fairshare/standing.h"

#define SHARE_SERIES                                                                                                   \
    {                                                                                                                  \
        "Share", "cluster_share_percent", CHART_GREY, .is_dashed = true                                                \
    }

static json_t *list_of(struct ctx *c, json_t *item)
{
    json_t *list = j_array(c);

    j_push(list, item);
    return list;
}

static json_t *draw_bars(struct ctx *c, const char *title, const json_t *rows)
{
    return chart_draw(c, &(struct chart){title, CHART_ROWS, .unit = "%", .rows = rows, .x_key = "name",
                                         .x_title = "Account",
                                         .series = SERIES({"Share", "cluster_share_percent", CHART_GREY},
                                                          {"Recent use", "used_percent", 1})});
}

static bool add_limits(struct ctx *c, json_t *group)
{
    json_t *limits;

    if (!db_row(c,
                "SELECT (SELECT amount FROM mirror.slurm_limit WHERE holder = :name AND reason = 'AssocGrpGRES'"
                " AND username = '') AS gpu_limit, (SELECT (value ->> 'limit_minutes') / 60.0 FROM mirror.share,"
                " json_each(budgets_json) WHERE account = :name AND username = ''"
                " AND value ->> 'tres' = 'gres/gpu') AS budget_gpu_hours, EXISTS (SELECT 1 FROM raised_shares"
                " JOIN team ON team.id = team_id WHERE name = :name AND written > base) AS is_boosted",
                IN(j_text(group, "name")), &limits))
        return false;
    json_object_update(group, limits);
    if (json_is_number(j_get(limits, "budget_gpu_hours")))
        j_set(group, "budget_text", chart_number(c, json_number_value(j_get(limits, "budget_gpu_hours"))));
    return true;
}

bool page_show_groups(struct ctx *c, json_t *view, json_t *groups)
{
    json_t *group, *raw;
    size_t i;

    standing_add_words(c, groups);
    if (!c->actor.is_admin)
        return true;
    json_array_foreach (groups, i, group)
        if (!add_limits(c, group))
            return false;
    if (!standing_raw(c, "", &raw))
        return false;
    j_set(view, "raw_accounts", raw);
    j_set(view, "groups_chart", draw_bars(c, "Each group's share and recent use", groups));
    return true;
}

static void add_budget_words(struct ctx *c, json_t *budgets)
{
    json_t *budget;
    size_t i;

    json_array_foreach (budgets, i, budget) {
        const char *tres = j_text(budget, "tres");

        j_set(budget, "used_text", chart_number(c, json_number_value(j_get(budget, "used_hours"))));
        j_set(budget, "limit_text", chart_number(c, json_number_value(j_get(budget, "limit_hours"))));
        j_set(budget, "is_idle", (bool)(json_number_value(j_get(budget, "rate")) == 0));
        j_set(budget, "unit",
              text_equal(tres, "gres/gpu") ? "GPU-hours"
              : text_equal(tres, "cpu")    ? "CPU-hours"
                                           : text_format(c, "hours of %s", tres));
    }
}

static void add_member_words(struct ctx *c, json_t *members)
{
    json_t *member;
    size_t i;

    standing_add_words(c, members);
    json_array_foreach (members, i, member) {
        double factor = json_number_value(j_get(member, "factor"));

        j_set(member, "factor_text", factor > 0 ? text_format(c, "%.3f", factor) : "");
    }
}

static void show_history(struct ctx *c, struct request *r, json_t *days)
{
    json_t *day;
    size_t i;

    standing_add_words(c, days);
    json_array_foreach (days, i, day)
        if (j_bool(day, "is_sample"))
            j_set(r->view, "has_samples", YES);
    if (json_array_size(days) > 1)
        j_set(r->view, "history_chart",
              chart_draw(c, &(struct chart){
                                "Recent use against the share, by day", CHART_LINES, .unit = "%", .rows = days,
                                .x_key = "day_at", .x_title = "Day", .axis = CHART_DAYS,
                                .series = SERIES({"Recent use", "used_percent", 1, .is_filled = true}, SHARE_SERIES)}));
}

static void show_forecast(struct ctx *c, struct request *r, const json_t *forecast)
{
    json_t *points = j_get(forecast, "points");
    bool is_running = json_number_value(j_get(forecast, "rate")) > 0;
    struct chart_series series[] = {
        {"If it goes on", "used_if_continuing_percent", 1},
        {is_running ? "If it stops now" : "If it starts nothing", "used_if_stopped_percent", is_running ? 2 : 1},
        SHARE_SERIES,
        {0},
    };

    j_set(r->view, "is_running", is_running);
    j_set(r->view, "are_others_running", (bool)(json_number_value(j_get(forecast, "others_rate")) > 0));
    standing_add_words(c, points);
    if (json_array_size(points) > 1
        && (is_running || j_bool(forecast, "is_over") || j_text(forecast, "exceeds_if_continuing_at")))
        j_set(r->view, "forecast_chart",
              chart_draw(c, &(struct chart){"Forecast of recent use", CHART_LINES, .unit = "%", .rows = points,
                                            .x_key = "at", .x_title = "Time", .axis = CHART_TIMES,
                                            .series = series + !is_running}));
}

bool page_show_group(struct ctx *c, struct request *r, json_t *group)
{
    const char *name = j_text(group, "name");
    json_t *raw, *partitions, *mine, *compared = list_of(c, group);
    bool can_ask;

    if (!standing_raw(c, name, &raw)
        || !db_rows(c,
                    "SELECT name, weights, iif(:chosen = '', partition_json ->> 'is_default',"
                    " name = :chosen) AS is_chosen FROM mirror.partition"
                    " JOIN mirror.billing_weight ON billing_weight.partition = name WHERE name IN visible_partition",
                    IN(NAMED(chosen, input_bytes(r, "partition").data)), &partitions)
        || !db_rows(c, "SELECT name FROM team WHERE id IN my_team AND name <> ? ORDER BY name", IN(name), &mine)
        || !db_one(c, "SELECT count(*) FROM team WHERE name = ? AND id IN led_team", IN(name), OUT(&can_ask)))
        return false;
    json_array_extend(compared, j_get(group, "accounts_above"));
    standing_add_words(c, compared);
    add_member_words(c, j_get(group, "members"));
    add_budget_words(c, j_get(group, "budgets"));
    show_history(c, r, j_get(group, "history"));
    show_forecast(c, r, j_get(group, "forecast"));
    json_object_update(r->view, OBJECT(c, {"group", J(group)}, {"raw", J(raw)}, {"partitions", J(partitions)},
                                       {"other_groups", J(mine)}, {"can_ask", J(can_ask)},
                                       {"chart", J(draw_bars(c, "Share against recent use", compared))}));
    return true;
}
