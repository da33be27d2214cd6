#include "unit.h"

#include "server/core/http/charts.h"
#include "server/core/http/template.h"

static json_t *draw(struct chart chart, const char *rows_text)
{
    json_t *rows;

    assert_true(j_parse(c, bytes_of(rows_text), &rows));
    chart.rows = rows;
    chart.x_key = "x";
    chart.series = SERIES({"First", "a"}, {"<b>Second</b>", "b", .is_dashed = true});
    return chart_draw(c, &chart);
}

static const char *of(const json_t *chart, const char *list, size_t index, const char *key)
{
    struct cell items = cell_of_json(j_get(chart, list));

    return j_text(json_array_get(items.type == CELL_TABLE ? table_to_json(c, items.table) : items.json, index), key);
}

static void test_numbers_keep_about_three_digits(void **state)
{
    assert_string_equal(chart_number(c, 0), "0");
    assert_string_equal(chart_number(c, 0.0312), "0.031");
    assert_string_equal(chart_number(c, 12.04), "12");
    assert_string_equal(chart_number(c, 99.99), "100");
    assert_string_equal(chart_number(c, 1204500.2), "1,204,500");
}

static void test_lines_are_placed_by_time_and_break_at_gaps(void **state)
{
    json_t *chart = draw((struct chart){"T", CHART_LINES, "%", .axis = CHART_TIMES},
                         "[{\"x\": 0, \"a\": 0}, {\"x\": 3600, \"a\": 50, \"b\": 100},"
                         " {\"x\": \"1970-01-01T04:00:00Z\", \"a\": 25.0, \"b\": null}]");

    assert_string_equal(of(chart, "series", 0, "line"), "M0.00 100.00h0L25.00 50.00L100.00 75.00");
    assert_string_equal(of(chart, "series", 1, "line"), "");
    assert_string_equal(of(chart, "series", 1, "dots"), "M25.00 0.00h0");
    assert_string_equal(of(chart, "value_ticks", 5, "text"), "100%");
    assert_string_equal(of(chart, "rows", 2, "label"), "1 Jan, 04:00 UTC");
}

static void test_bars_are_stacked_under_a_round_top(void **state)
{
    json_t *chart = draw((struct chart){"T", CHART_BARS}, "[{\"x\": \"one\", \"a\": 4, \"b\": 3}]");

    assert_string_equal(of(chart, "value_ticks", 4, "text"), "8");
    assert_string_equal(of(chart, "series", 1, "bars"), "M44.00 50.00h12.00v-37.50h-12.00Z");
}

static void test_there_is_no_chart_without_a_value(void **state)
{
    assert_null(draw((struct chart){"T"}, "[]"));
    assert_null(draw((struct chart){"T", CHART_BARS}, "[{\"x\": \"one\", \"a\": null}]"));
    assert_non_null(draw((struct chart){"T", CHART_BARS}, "[{\"x\": \"one\", \"a\": 0}]"));
}

static void test_names_stay_text_and_every_kind_has_a_table(void **state)
{
    assert_true(template_load(c));
    for (enum chart_kind kind = CHART_LINES; kind <= CHART_ROWS; kind++) {
        json_t *chart = draw((struct chart){"T", kind}, "[{\"x\": \"<i>\", \"b\": 2}]");
        struct buffer page = buffer_new(c);

        template_render("charts/chart", (struct template_input){.value = chart}, &page);
        assert_non_null(strstr(page.data, "<th scope=\"row\">&lt;i&gt;</th><td>–</td><td>2</td>"));
        assert_null(strstr(page.data, "<b>"));
        assert_null(strstr(page.data, "style"));
    }
}

RUN_TESTS(TEST(test_numbers_keep_about_three_digits), TEST(test_lines_are_placed_by_time_and_break_at_gaps),
          TEST(test_bars_are_stacked_under_a_round_top), TEST(test_there_is_no_chart_without_a_value),
          TEST(test_names_stay_text_and_every_kind_has_a_table))
