/* Charts, drawn on the server as SVG, with axes, values under the pointer, and the same figures as a table.
 *
 *     j_set(r->view, "chart", chart_draw(c, &(struct chart){
 *         "Use of the cluster", CHART_LINES, .unit = "%", .rows = rows, .x_key = "day_at", .axis = CHART_DAYS,
 *         .series = SERIES({"Used", "used"}, {"Forecast", "forecast", .is_dashed = true, .colour = 1})}));
 *
 *     {{#view.chart}}{{> charts/chart}}{{/view.chart}} */
#pragma once

#include "base/json.h"

enum chart_kind {
    CHART_LINES,
    CHART_STEPS, /* lines that keep each value until the next row */
    CHART_BARS,  /* upright, evenly spaced and stacked */
    CHART_ROWS,  /* lying bars with the series side by side, for names: needs CHART_LABELS */
};

/* What `x_key` holds. A time is seconds since 1970, an RFC 3339 time or a date, and is shown in UTC. */
enum chart_axis { CHART_LABELS, CHART_DAYS, CHART_TIMES };

enum { CHART_COLOURS = 6, CHART_GREY = 7 };

struct chart_series {
    const char *name;
    const char *key; /* of a number of 0 or more in each row. Anything else there is a gap, never 0. */
    int colour;      /* 1 to CHART_COLOURS, or CHART_GREY; 0 takes the next */
    bool is_dashed;  /* a forecast or a limit */
    bool is_filled;  /* shades the area below a line */
};

#define SERIES(...) ((const struct chart_series[]){__VA_ARGS__, {0}})

struct chart {
    const char *title; /* names it for screen readers; the page gives it a heading */
    enum chart_kind kind;
    const char *unit;   /* "GPU-hours", "%"; "bytes" is written as sizes */
    const json_t *rows; /* objects, from left to right */
    const char *x_key;
    const char *x_title; /* of the table's first column; optional */
    enum chart_axis axis;
    const struct chart_series *series; /* ends with {0} */
    double least_top;                  /* the value axis reaches at least this */
};

/* What the template charts/chart needs. NULL if no row has a value. It points to the chart's texts. */
json_t *chart_draw(struct ctx *c, const struct chart *chart);

/* A number as charts write it: "1,204", "12.5", "0.03". */
const char *chart_number(struct ctx *c, double value);
