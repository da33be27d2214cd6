#include "server/features/usage/handlers.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/http/charts.h"
#include "server/core/mirror/history.h"
#include "server/features/usage/hours.h"
#include "server/features/usage/selection.h"

#include <time.h>

/* The page of the whole cluster's load over time. */

enum { MAX_POINTS = 200, CHARTED_GROUPS = 15 };

static int64_t step_seconds(const struct selection *selection)
{
    int64_t days = (selection->to - selection->from) / DAY;

    if (selection->from < (clock_now() / DAY - HOURLY_DAYS) * DAY || days > 16)
        return ((days - 1) / MAX_POINTS + 1) * DAY;
    return days <= 8 ? HOUR : 6 * HOUR;
}

/* Every step from the first sample to the last, so that one without samples is a gap. */
static bool find_points(struct ctx *c, const struct selection *selection, int64_t step, json_t **points)
{
    return db_rows(c,
                   "WITH sampled AS (SELECT * FROM mean_load) SELECT :from + n * :step AS begins_at, gpu_percent,"
                   " unavailable_percent, cpu_percent, running_jobs, waiting_jobs, waiting_gpus FROM mirror.number"
                   " LEFT JOIN sampled USING (n) WHERE n BETWEEN (SELECT min(n) FROM sampled) AND (SELECT max(n)"
                   " FROM sampled) ORDER BY n",
                   IN(selection->from, step, selection->to), points);
}

static json_t *draw_waits(struct ctx *c, const json_t *days)
{
    size_t step = json_array_size(days) / MAX_POINTS + 1;
    json_t *rows = j_array(c);

    for (size_t first = 0; first < json_array_size(days); first += step) {
        int64_t jobs = 0, seconds = 0;

        for (size_t i = first; i < first + step; i++) {
            const json_t *day = json_array_get(days, i);

            jobs += j_int(day, "jobs_started");
            seconds += j_int(day, "jobs_started") * j_int(day, "mean_wait_seconds");
        }
        j_push(rows, OBJECT(c, {"date", J(j_get(json_array_get(days, first), "date"))},
                            {"minutes", jobs ? J((double)seconds / (double)(jobs * MINUTE)) : json_null()}));
    }
    return chart_draw(c, &(struct chart){"Mean wait by day", CHART_LINES, "Minutes", rows, "date", .axis = CHART_DAYS,
                                         .series = SERIES({"Mean wait", "minutes"}), .least_top = 1});
}

static void draw_all(struct ctx *c, struct request *r, const json_t *value)
{
    struct chart chart = {.rows = j_get(value, "points"),
                          .x_key = "begins_at",
                          .axis = j_int(value, "step_seconds") < DAY ? CHART_TIMES : CHART_DAYS};
    json_t *groups = j_array(c);

    chart.title = "Allocated GPUs and CPUs";
    chart.unit = "%";
    chart.least_top = 100;
    chart.series = SERIES({"GPUs", "gpu_percent", .is_filled = true}, {"CPUs", "cpu_percent"},
                          {"GPUs out of service", "unavailable_percent", .colour = 5, .is_dashed = true});
    j_set(r->view, "load_chart", chart_draw(c, &chart));
    chart.title = "Jobs in the queue";
    chart.unit = "Jobs";
    chart.least_top = 5;
    chart.series = SERIES({"Running", "running_jobs"}, {"Pending", "waiting_jobs", .is_filled = true});
    j_set(r->view, "queue_chart", chart_draw(c, &chart));
    j_set(r->view, "wait_chart", draw_waits(c, j_get(value, "days")));

    for (size_t i = 0; i < CHARTED_GROUPS && i < json_array_size(j_get(value, "groups")); i++)
        j_push(groups, json_array_get(j_get(value, "groups"), i));
    j_set(r->view, "group_chart",
          chart_draw(c, &(struct chart){"The groups that used most", CHART_ROWS, "GPU-hours", groups, "name", "Group",
                                        .series = SERIES({"Used", "gpu_hours"})}));
}

bool show_cluster_history(struct ctx *c, struct request *r)
{
    struct selection selection = select_scope(c, WHOLE_CLUSTER, 0, 0);
    json_t *value, *points, *summary;

    if (!select_period(c, r, &selection))
        return false;
    select_whole_days(&selection);

    int64_t step = step_seconds(&selection);
    if (!db_row(c,
                "SELECT gpu_percent, unavailable_percent, cpu_percent, running_jobs, waiting_jobs, waiting_gpus"
                " FROM (SELECT 1) LEFT JOIN mean_load",
                IN(selection.from, selection.to, NAMED(step, selection.to - selection.from)), &value)
        || !find_points(c, &selection, step, &points) || !hours_summary(c, &selection, &summary)
        || !selection_show(c, r, &selection, "cluster", value))
        return false;
    j_set(value, "step_seconds", step);
    j_set(value, "points", points);
    j_set(value, "mean_wait_seconds", j_get(summary, "mean_wait_seconds"));
    j_set(value, "days", j_get(summary, "days"));
    j_set(value, "groups", j_get(summary, "parts"));
    j_set(r->view, "has_choice", NO);
    if (!r->is_api)
        draw_all(c, r, value);
    return reply_value(r, value);
}
