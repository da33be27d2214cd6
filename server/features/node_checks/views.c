#include "server/features/node_checks/views.h"

#include "base/size.h"
#include "server/core/http/charts.h"

#include <stdlib.h>

static const char *title_of(const char *test)
{
    static const char *const titles[][2] = {{"gpus", "GPUs"},
                                            {"rdma", "RDMA ping"},
                                            {"nccl_node", "All-reduce in the node"},
                                            {"nccl_pair", "All-reduce in a pair"}};

    for (size_t i = 0; i < COUNT(titles); i++)
        if (text_equal(titles[i][0], test))
            return titles[i][1];
    return "All-reduce on all nodes";
}

static double peak_of(const json_t *result)
{
    return json_number_value(j_get(result, "peak_gbps"));
}

void results_for_page(struct ctx *c, json_t *results)
{
    json_t *result;
    size_t i;

    json_array_foreach (results, i, result) {
        double peers = json_number_value(j_get(result, "peer_gbps"));

        j_set(result, "title", title_of(j_text(result, "test")));
        if (!json_is_number(j_get(result, "peak_gbps")))
            continue;
        j_set(result, "peak", chart_number(c, peak_of(result)));
        j_set(result, "average", chart_number(c, json_number_value(j_get(result, "average_gbps"))));
        j_set(result, "of_peers", peers > 0 ? text_format(c, "%.0f%%", 100 * peak_of(result) / peers) : NULL);
    }
}

static int by_figure(const void *a, const void *b)
{
    double first = json_number_value(j_get(*(json_t *const *)a, "order"));
    double second = json_number_value(j_get(*(json_t *const *)b, "order"));

    return (first > second) - (first < second);
}

static json_t *in_order(struct ctx *c, const json_t *items)
{
    json_t **sorted = NEW(c, json_t *, json_array_size(items) + 1), *ordered = j_array(c), *item;
    size_t i;

    json_array_foreach (items, i, item)
        sorted[i] = item;
    qsort((void *)sorted, json_array_size(items), sizeof(json_t *), by_figure);
    for (i = 0; sorted[i]; i++)
        j_push(ordered, sorted[i]);
    return ordered;
}

/* Each of `lines`, of which there are few, has a `name` and `sizes`. */
static json_t *draw_lines(struct ctx *c, const char *title, const json_t *lines)
{
    struct chart_series *series = NEW(c, struct chart_series, json_array_size(lines) + 1);
    json_t *by_size = j_object(c), *rows = j_array(c), *line, *point;
    size_t i, j;

    json_array_foreach (lines, i, line) {
        series[i] = (struct chart_series){j_text(line, "name"), text_format(c, "line%zu", i)};
        json_array_foreach (j_get(line, "sizes"), j, point) {
            int64_t size = j_int(point, "size_bytes");
            const char *key = text_of_int(c, size);

            if (!json_object_get(by_size, key)) {
                j_set(by_size, key, OBJECT(c, {"order", J(size)}, {"size", J(size_format_binary(c, size))}));
                j_push(rows, json_object_get(by_size, key));
            }
            j_set(json_object_get(by_size, key), series[i].key, j_get(point, "bus_gbps"));
        }
    }
    return chart_draw(
        c, &(struct chart){title, CHART_LINES, "GB/s", in_order(c, rows), "size", "Size of message", .series = series});
}

json_t *bandwidth_chart(struct ctx *c, const json_t *results, const char *test)
{
    json_t *lines = j_array(c), *result;
    size_t i;

    json_array_foreach (results, i, result)
        if (text_equal(j_text(result, "test"), test) && json_is_number(j_get(result, "peak_gbps")))
            j_push(lines, OBJECT(c, {"name", J(j_text(result, "node") ? j_text(result, "node") : "All nodes")},
                                 {"sizes", J(j_get(result, "rows"))}, {"order", J(peak_of(result))}));

    bool is_cut = json_array_size(lines) > CHART_COLOURS;
    if (is_cut)
        lines = in_order(c, lines);
    while (json_array_size(lines) > CHART_COLOURS)
        json_array_remove(lines, CHART_COLOURS - 1);

    json_t *chart = draw_lines(c, title_of(test), lines);
    return chart ? OBJECT(c, {"heading", J(title_of(test))}, {"is_cut", J(is_cut)}, {"chart", J(chart)}) : NULL;
}

json_t *tables_chart(struct ctx *c, const json_t *tables)
{
    json_t *lines = j_array(c), *table;
    size_t i;

    json_array_foreach (tables, i, table)
        if (i < CHART_COLOURS)
            j_push(lines,
                   OBJECT(c, {"name", J(text_format(c, "Table %zu", i + 1))}, {"sizes", J(j_get(table, "sizes"))}));
    return draw_lines(c, "Bus bandwidth by size of message", lines);
}

json_t *history_chart(struct ctx *c, const json_t *results)
{
    json_t *rows = j_array(c), *row = NULL;

    for (size_t i = json_array_size(results); i--;) {
        const json_t *result = json_array_get(results, i);

        if (!json_is_number(j_get(result, "peak_gbps")))
            continue;
        if (j_int(row, "check") != j_int(result, "check")) {
            row = OBJECT(c, {"check", J(j_int(result, "check"))},
                         {"label", J(text_format(c, "Check %" PRId64, j_int(result, "check")))});
            j_push(rows, row);
        }
        j_set(row, j_text(result, "test"), peak_of(result));
    }
    if (json_array_size(rows) < 2)
        return NULL;
    return chart_draw(c, &(struct chart){"Peak bus bandwidth", CHART_LINES, "GB/s", rows, "label", "Check",
                                         .series = SERIES({"In the node", "nccl_node"}, {"In a pair", "nccl_pair"})});
}
