#include "server/core/http/charts.h"

#include "base/clock.h"
#include "base/size.h"
#include "base/table.h"

#include <math.h>

/* Places are in percent of the plot, so that it stretches to any width while its text keeps its size. Sizes are in
 * pixels, and agree with charts.css. */
enum { X_TICKS = 7, TIP_LINE = 18, TIP_CHARACTER = 7, TIP_MARGIN = 36 };

struct plot {
    struct ctx *c;
    const struct chart *chart;
    size_t row_count, series_count;
    double top, step;
    double *values; /* row by row, with NAN for a gap, and then a row of gaps */
    int64_t *times;
};

const char *chart_number(struct ctx *c, double value)
{
    double size = fabs(value);
    int decimals = size >= 100 ? 0 : size >= 10 ? 1 : size >= 0.1 ? 2 : size >= 0.01 ? 3 : 4;
    const char *digits = text_of_fixed(c, size, decimals);
    size_t whole = strcspn(digits, "."), end = strlen(digits);

    while (end > whole && strchr("0.", digits[end - 1]))
        end--;
    return CONCAT(c, value < 0 ? "-" : "", text_grouped(c, text_from(c, digits, whole)),
                  text_from(c, digits + whole, end - whole));
}

static void read_rows(struct plot *p)
{
    double *next = p->values = NEW(p->c, double, (p->row_count + 1) * p->series_count + 1);

    p->times = NEW(p->c, int64_t, p->row_count + 1);
    for (size_t row = 0; row <= p->row_count; row++) {
        const json_t *object = json_array_get(p->chart->rows, row), *x = json_object_get(object, p->chart->x_key);
        if (p->chart->axis != CHART_LABELS && !(json_is_string(x) && clock_parse(json_string_value(x), &p->times[row])))
            p->times[row] = (int64_t)json_number_value(x);
        for (size_t series = 0; series < p->series_count; series++) {
            const json_t *value = json_object_get(object, p->chart->series[series].key);
            *next++ = json_is_number(value) ? json_number_value(value) : NAN;
        }
    }
}

static double value_at(const struct plot *p, size_t row, size_t series)
{
    return p->values[row * p->series_count + series];
}

static const char *value_text(const struct plot *p, double value)
{
    if (text_equal(p->chart->unit, "bytes"))
        return size_format(p->c, (int64_t)value);
    return CONCAT(p->c, chart_number(p->c, value), text_equal(p->chart->unit, "%") ? "%" : "");
}

static const char *label_at(const struct plot *p, size_t row, bool is_short)
{
    if (p->chart->axis == CHART_LABELS)
        return or_empty(j_text(json_array_get(p->chart->rows, row), p->chart->x_key));

    int64_t span = p->times[p->row_count - 1] - p->times[0];
    const char *format = p->chart->axis == CHART_DAYS ? "%-d %b %Y" : "%-d %b, %H:%M UTC";
    if (is_short)
        format = span > 366 * DAY                               ? "%b %Y"
               : p->chart->axis == CHART_DAYS || span > 3 * DAY ? "%-d %b"
               : span > DAY                                     ? "%a %H:%M"
                                                                : "%H:%M";
    return clock_format(p->c, p->times[row], format);
}

static double x_at(const struct plot *p, size_t row)
{
    if (p->chart->kind == CHART_BARS || p->chart->axis == CHART_LABELS)
        return ((double)row + 0.5) * 100 / (double)p->row_count;

    int64_t first = p->times[0], span = p->times[p->row_count - 1] - first;
    return span > 0 ? (double)(p->times[row] - first) * 100 / (double)span : 50;
}

static double share_of_top(const struct plot *p, double value)
{
    return fmax(value, 0) * 100 / p->top;
}

static double place(double percent)
{
    return round(percent * 100) / 100;
}

/* A command of a path, and one of its numbers. */
static void add_move(struct buffer *path, const char *command, double percent)
{
    buffer_add(path, command);
    buffer_add(path, text_of_fixed(path->c, percent, 2));
}

static int colour_of(const struct plot *p, size_t series)
{
    return p->chart->series[series].colour ? p->chart->series[series].colour : (int)(series % CHART_COLOURS) + 1;
}

/* Picks round steps for the value axis. False if there is no value. */
static bool scale(struct plot *p)
{
    double most = NAN;

    for (size_t row = 0; row < p->row_count; row++) {
        double stacked = 0;

        for (size_t series = 0; series < p->series_count; series++) {
            double value = value_at(p, row, series);

            stacked += fmax(value, 0);
            most = fmax(most, p->chart->kind == CHART_BARS && !isnan(value) ? stacked : value);
        }
    }
    if (isnan(most))
        return false;
    most = fmax(most, p->chart->least_top);
    most = most > 0 ? most : 1;

    double power = pow(10, floor(log10(most / 5))), times = most / 5 / power;
    p->step = power * (times <= 1 ? 1 : times <= 2 ? 2 : times <= 5 ? 5 : 10);
    p->top = p->step * ceil(most / p->step - 1e-9);
    return true;
}

static json_t *value_ticks(const struct plot *p)
{
    json_t *ticks = j_array(p->c);

    for (int i = 0; i <= lround(p->top / p->step); i++) {
        double share = share_of_top(p, i * p->step);

        j_push(ticks, OBJECT(p->c, {"at", J(place(p->chart->kind == CHART_ROWS ? share : 100 - share))},
                             {"text", J(value_text(p, i * p->step))}));
    }
    return ticks;
}

/* A phone leaves out the minor ones. */
static json_t *x_ticks(const struct plot *p)
{
    json_t *ticks = j_array(p->c);
    const char *last_label = NULL;
    double last_x = -100;

    for (size_t row = 0; row < p->row_count; row++) {
        double x = x_at(p, row);
        const char *label = x - last_x < 100.0 / X_TICKS - 0.01 ? NULL : label_at(p, row, true);

        if (!label || text_equal(label, last_label))
            continue;
        j_push(ticks, OBJECT(p->c, {"at", J(place(x))}, {"text", J(label)},
                             {"anchor", J(x < 3    ? "start"
                                          : x > 96 ? "end"
                                                   : "middle")},
                             {"is_minor", J((bool)(p->row_count > 4 && json_array_size(ticks) % 2))}));
        last_x = x;
        last_label = label;
    }
    return ticks;
}

/* A value between two gaps is a line of no length, whose round ends make a dot. */
static void trace(const struct plot *p, size_t series, json_t *drawn)
{
    struct buffer line = buffer_new(p->c), area = buffer_new(p->c), dots = buffer_new(p->c);

    for (size_t row = 0; row < p->row_count; row++) {
        double value = value_at(p, row, series), x = x_at(p, row), y = 100 - share_of_top(p, value);
        bool is_first = !row || isnan(value_at(p, row - 1, series)), is_last = isnan(value_at(p, row + 1, series));

        if (isnan(value))
            continue;
        bool is_step = p->chart->kind == CHART_STEPS;
        const char *move = CONCAT(p->c, is_step ? "H" : "L", text_of_fixed(p->c, x, 2), is_step ? "V" : " ",
                                  text_of_fixed(p->c, y, 2));
        if (is_first) {
            buffer_format(is_last ? &dots : &line, "M%.2f %.2fh0", x, y);
            buffer_format(&area, "M%.2f 100", x);
        } else {
            buffer_add(&line, move);
        }
        buffer_add(&area, move);
        buffer_add(&area, is_last ? "V100Z" : "");
    }
    j_set(drawn, "line", line.data);
    j_set(drawn, "dots", dots.data);
    j_set(drawn, "area", p->chart->series[series].is_filled ? area.data : "");
}

static void stack(const struct plot *p, size_t series, json_t *drawn)
{
    struct buffer bars = buffer_new(p->c);
    double width = fmin(78 / (double)p->row_count, 12);

    for (size_t row = 0; row < p->row_count; row++) {
        double below = 0, height = share_of_top(p, value_at(p, row, series));

        for (size_t lower = 0; lower < series; lower++)
            below += share_of_top(p, value_at(p, row, lower));
        if (!(height > 0))
            continue;
        add_move(&bars, "M", x_at(p, row) - width / 2);
        add_move(&bars, " ", 100 - below);
        add_move(&bars, "h", width);
        add_move(&bars, "v", -height);
        add_move(&bars, "h", -width);
        buffer_add_char(&bars, 'Z');
    }
    j_set(drawn, "bars", bars.data);
}

static json_t *draw_series(const struct plot *p, size_t series)
{
    json_t *drawn = OBJECT(p->c, {"name", J(p->chart->series[series].name)}, {"colour", J(colour_of(p, series))},
                           {"is_dashed", J(p->chart->series[series].is_dashed)}, {"line", J("")}, {"dots", J("")},
                           {"area", J("")}, {"bars", J("")});

    if (p->chart->kind == CHART_BARS)
        stack(p, series, drawn);
    else if (p->chart->kind != CHART_ROWS)
        trace(p, series, drawn);
    return drawn;
}

static struct cell cell_place(double percent)
{
    return (struct cell){CELL_REAL, .real = place(percent)};
}

static const char *row_names[] = {"label", "cells", "x", "left", "width", "tip_width", "tip_height", "tip_x"};

/* A row's line in the table, and the strip of the plot in which the pointer shows its values. */
static void draw_row(const struct plot *p, size_t row, struct table *rows)
{
    static const char *cell_names[] = {"name", "colour", "text", "tip_y", "length"};
    struct table *cells = NEW(p->c, struct table, 1);
    const char *label = label_at(p, row, false);
    size_t longest = text_characters(label);
    int64_t tip_y = TIP_LINE;

    *cells = (struct table){COUNT(cell_names), .names = cell_names};
    for (size_t series = 0; series < p->series_count; series++) {
        double value = value_at(p, row, series);
        const char *name = p->chart->series[series].name, *text = isnan(value) ? "" : value_text(p, value);
        size_t length = text_characters(name) + strlen(text) + 2;

        tip_y += *text ? TIP_LINE : 0;
        longest = *text && length > longest ? length : longest;
        const struct cell drawn[COUNT(cell_names)] = {cell_text(name), cell_int(colour_of(p, series)), cell_text(text),
                                                      cell_int(tip_y), cell_place(share_of_top(p, value))};
        memcpy(table_add_row(p->c, cells), drawn, sizeof drawn);
    }
    double x = x_at(p, row), left = row ? (x_at(p, row - 1) + x) / 2 : 0;
    double right = row + 1 < p->row_count ? (x + x_at(p, row + 1)) / 2 : 100;
    int64_t width = (int64_t)longest * TIP_CHARACTER + TIP_MARGIN;
    /* The box slides from the right of the pointer to its left, so it stays inside a plot of any width. */
    const struct cell drawn[COUNT(row_names)] = {cell_text(label),
                                                 {CELL_TABLE, .table = cells},
                                                 cell_place(x),
                                                 cell_place(left),
                                                 cell_place(right - left),
                                                 cell_int(width),
                                                 cell_int(tip_y + TIP_LINE / 2),
                                                 cell_int((int64_t)(-(double)width * x / 100))};
    memcpy(table_add_row(p->c, rows), drawn, sizeof drawn);
}

json_t *chart_draw(struct ctx *c, const struct chart *chart)
{
    struct plot p = {c, chart, json_array_size(chart->rows)};
    struct table rows = {COUNT(row_names), .names = row_names};
    json_t *series = j_array(c);

    while (chart->series[p.series_count].key)
        p.series_count++;
    read_rows(&p);
    if (!scale(&p))
        return NULL;
    for (size_t i = 0; i < p.series_count; i++)
        j_push(series, draw_series(&p, i));
    for (size_t i = 0; i < p.row_count; i++)
        draw_row(&p, i, &rows);

    const char *x_title = chart->axis == CHART_LABELS ? "Name" : chart->axis == CHART_DAYS ? "Day" : "Time";
    return OBJECT(c, {"title", J(chart->title)}, {"x_title", J(chart->x_title ? chart->x_title : x_title)},
                  {"unit", J(text_has_word("% bytes", or_empty(chart->unit)) ? "" : or_empty(chart->unit))},
                  {"is_lying", J((bool)(chart->kind == CHART_ROWS))}, {"is_utc", J((bool)(chart->axis == CHART_TIMES))},
                  {"has_legend", J((bool)(p.series_count > 1))}, {"series", J(series)}, {"rows", J(j_table(c, rows))},
                  {"value_ticks", J(value_ticks(&p))}, {"x_ticks", J(x_ticks(&p))});
}
