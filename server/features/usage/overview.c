/* The usage page. */
#include "server/features/usage/handlers.h"

#include "base/clock.h"
#include "server/core/http/charts.h"
#include "server/features/usage/hours.h"
#include "server/features/usage/selection.h"

enum { NAMED_PARTS = 5, MAX_BARS = 100 };

/* Rounded for the page, beside each row's part of the whole. */
static json_t *readable(struct ctx *c, const json_t *row, const json_t *whole)
{
    double gpu_hours = json_number_value(j_get(row, "gpu_hours")), all = json_number_value(j_get(whole, "gpu_hours"));

    return OBJECT(c, {"name", J(j_get(row, "name"))}, {"gpu_hours", J(chart_number(c, gpu_hours))},
                  {"cpu_hours", J(chart_number(c, json_number_value(j_get(row, "cpu_hours"))))},
                  {"percent", J(all > 0 ? CONCAT(c, text_of_fixed(c, gpu_hours * 100 / all, 0), "%") : "–")},
                  {"jobs_started", J(j_get(row, "jobs_started"))},
                  {"mean_wait_seconds", J(j_get(row, "mean_wait_seconds"))});
}

static void show_table(struct ctx *c, struct request *r, const json_t *summary, const char *key)
{
    json_t *rows = j_array(c), *row;
    size_t i;

    json_array_foreach (j_get(summary, key), i, row)
        j_push(rows, readable(c, row, summary));
    j_set(r->view, key, rows);
}

static const char *part_key(struct ctx *c, int64_t part)
{
    return text_of_int(c, part);
}

/* The largest parts by name, and then the others as one. */
static const struct chart_series *name_series(struct ctx *c, const json_t *parts, json_t *names)
{
    struct chart_series *series = NEW(c, struct chart_series, NAMED_PARTS + 2);
    size_t i = 0;

    for (; i < NAMED_PARTS && i < json_array_size(parts); i++) {
        series[i] = (struct chart_series){j_text(json_array_get(parts, i), "name"), part_key(c, (int64_t)i)};
        j_push(names, series[i].name);
    }
    if (i < json_array_size(parts))
        series[i] = (struct chart_series){"Others", part_key(c, -1), CHART_GREY};
    return series;
}

static json_t *stacked(struct ctx *c, const struct selection *selection, int64_t step_days,
                       const struct step_uses *uses, struct chart chart, bool is_of_gpus)
{
    json_t *rows = j_array(c), *zero = j_own(c, json_integer(0));

    for (int64_t at = selection->from / DAY * DAY; at < selection->to; at += step_days * DAY) {
        json_t *row = OBJECT(c, {"at", J(at)});
        for (const struct chart_series *series = chart.series; series->key; series++)
            j_set(row, series->key, zero);
        j_push(rows, row);
    }
    EACH (use, *uses)
        j_set(json_array_get(rows, (size_t)use->step), part_key(c, use->part),
              (double)(is_of_gpus ? use->gpu_seconds : use->cpu_seconds) / HOUR);
    chart.rows = rows;
    return chart_draw(c, &chart);
}

static bool show_days(struct ctx *c, struct request *r, const struct selection *selection, const json_t *summary)
{
    int64_t days = (selection->to - 1) / DAY - selection->from / DAY + 1;
    int64_t step_days = days <= MAX_BARS ? 1 : ((days - 1) / 7 / MAX_BARS + 1) * 7;
    const char *step = step_days == 1 ? "day"
                     : step_days == 7 ? "week"
                                      : text_format(c, "%" PRId64 " weeks", step_days / 7);
    json_t *names = j_array(c);
    const struct step_uses *cells;
    struct chart chart = {.kind = CHART_BARS,
                          .x_key = "at",
                          .x_title = step_days == 1 ? "Day" : "First day",
                          .axis = CHART_DAYS,
                          .series = name_series(c, j_get(summary, "parts"), names)};

    if (!hours_by_step(c, selection, step_days, names, &cells))
        return false;
    j_set(r->view, "step", step);
    chart.unit = "GPU-hours";
    chart.title = text_format(c, "GPU-hours per %s", step);
    j_set(r->view, "gpu_chart", stacked(c, selection, step_days, cells, chart, true));
    chart.unit = "CPU-hours";
    chart.title = text_format(c, "CPU-hours per %s", step);
    j_set(r->view, "cpu_chart", stacked(c, selection, step_days, cells, chart, false));
    return true;
}

static json_t *draw_waits(struct ctx *c, const json_t *waits)
{
    json_t *rows = j_array(c), *wait;
    const char *least = NULL;
    size_t i;

    json_array_foreach (waits, i, wait) {
        const char *most = j_int(wait, "under_seconds") ? clock_duration(c, j_int(wait, "under_seconds")) : NULL;
        const char *label = !least ? text_format(c, "Under %s", most)
                          : !most  ? text_format(c, "%s or more", least)
                                   : text_format(c, "%s to %s", least, most);

        j_push(rows, OBJECT(c, {"label", J(label)}, {"jobs", J(j_get(wait, "jobs"))}));
        least = most;
    }
    return chart_draw(c, &(struct chart){"Jobs by how long they waited", CHART_ROWS, "Jobs", rows, "label", "Wait",
                                         .series = SERIES({"Started", "jobs"}), .least_top = 5});
}

static bool show_figures(struct ctx *c, struct request *r, const struct selection *selection, const json_t *summary)
{
    j_set(r->view, "total", readable(c, summary, summary));
    show_table(c, r, summary, "parts");
    show_table(c, r, summary, "partitions");
    show_table(c, r, summary, "gpu_types");
    j_set(r->view, "wait_chart", j_int(summary, "jobs_started") ? draw_waits(c, j_get(summary, "waits")) : NULL);
    return show_days(c, r, selection, summary);
}

bool show_usage(struct ctx *c, struct request *r)
{
    struct selection selection;
    json_t *summary;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection))
        return false;
    selection.is_shared = selection_is_usual(&selection);
    if (!hours_summary(c, &selection, &summary) || !selection_show(c, r, &selection, "usage", summary)
        || (!r->is_api && json_array_size(j_get(summary, "parts")) && !show_figures(c, r, &selection, summary)))
        return false;
    selection_name_parts(&selection, summary);
    return reply_value(r, summary);
}
