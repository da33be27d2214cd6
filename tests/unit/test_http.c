#include "unit.h"

#include "server/core/http/router.h"
#include "server/core/http/template.h"
#include "server/core/http/template_tree.h"

#include <stdlib.h>

static json_t *json(const char *text)
{
    json_t *value = NULL;

    assert_true(j_parse(c, bytes_of(text), &value));
    return value;
}

static bool parse(const char *source, json_t *partials, struct templates **set)
{
    struct embedded_file *files = NEW(c, struct embedded_file, json_object_size(partials) + 2), *file = files;
    const char *name;
    json_t *partial;

    *file++ = (struct embedded_file){"page.html", bytes_of(source)};
    json_object_foreach (partials, name, partial)
        *file++ = (struct embedded_file){name, bytes_of(json_string_value(partial))};
    return templates_parse(c, files, set);
}

static const char *render(const char *source, json_t *value, json_t *partials)
{
    struct buffer out = buffer_new(c);
    struct templates *set;

    assert_true(parse(source, partials, &set));
    templates_render(set, "page", (struct template_input){.value = value}, &out);
    return out.data;
}

static void values_are_escaped_and_filtered(void **state)
{
    json_t *value =
        json("{\"a\": \"<'&\\\">\", \"n\": 1234567, \"zero\": 0, \"s\": \"OUT_OF_MEMORY\", \"list\": [\"x\", \"y\"]}");

    assert_string_equal(
        render("{{a}} {{missing.name}}|{{n|count:GPU}} {{n|size}} {{n|memory}} {{s|words}}", value, NULL),
        "&lt;&#39;&amp;&quot;&gt; |1,234,567 GPUs 1.23 MB 1.18 MiB Out of memory");
    assert_string_equal(render("{{#zero}}a{{/zero}}{{#zero|set}}b{{/zero}}{{#s|is:X"
                               " OUT_OF_MEMORY}}c{{/s}}\n{{#list}}\n{{.}}{{zero}}\n{{/list}}\n",
                               value, NULL),
                        "bc\nx0\ny0\n");
}

static void a_table_is_shown_as_the_same_rows_of_json_are(void **state)
{
    const char *source = "{{#items|any}}{{#items}}{{> row}};{{/items}}{{/items}}{{^items}}none{{/items}}";
    json_t *partials = OBJECT(c, {"row", J("{{name}} {{na}} {{n|count:GPU}} {{#n}}{{name}}{{/n}} {{more.list|join}}")});
    json_t *value = json("{\"name\": \"out\", \"na\": 0.5, \"items\": [{\"name\": \"<a>\", \"n\": 1000, \"more\":"
                         " {\"list\": [\"x\", \"y\"]}}, {\"name\": null, \"n\": 0}, {\"n\": 1}]}");
    const char *expected = "&lt;a&gt; 0.5 1,000 GPUs &lt;a&gt; x, y; 0.5 0 GPUs  ;out 0.5 1 GPU out ;";
    struct table table = {3, .names = (const char *[]){"name", "n", "more"}};
    struct buffer out = buffer_new(c);
    struct templates *set;

    assert_string_equal(render(source, value, partials), expected);
    assert_true(parse(source, partials, &set));
    templates_render(set, "page", (struct template_input){&table, value}, &out);
    assert_string_equal(out.data, "none");

    table = table_of_objects(c, j_get(value, "items"));
    buffer_clear(&out);
    templates_render(set, "page", (struct template_input){&table, value}, &out);
    assert_string_equal(out.data, expected);
}

static void a_mistake_in_a_template_names_its_line(void **state)
{
    struct templates *set;

    assert_refused(parse("\n{{{raw}}}", NULL, &set), "page.html, line 2");
    assert_refused(parse("{{&raw}}", NULL, &set), "not a name");
    assert_refused(parse("{{#a}}{{/b}}", NULL, &set), "closes no section");
    assert_refused(parse("{{#a}}", NULL, &set), "never closed");
    assert_refused(parse("{{a|nothing}}", NULL, &set), "no filter");
    assert_refused(parse("{{> nothing}}", NULL, &set), "no template");
}

static bool is_left_out_on_purpose(const json_t *example)
{
    const char *source = j_text(example, "template"), *name = j_text(example, "name");
    bool indents_partial =
        j_get(example, "partials") && text_starts(name, "Standalone") && !strstr(name, "Line Endings");

    return strstr(source, "{{{") || strstr(source, "{{&") || indents_partial || text_equal(name, "Failed Lookup");
}

/* MUSTACHE_SPEC names a folder of the specification's JSON files, which are not part of this project. */
static void the_examples_of_the_mustache_specification_hold(void **state)
{
    json_t *example;
    int count = 0;
    size_t i;

    for (char **name = text_split(c, "comments interpolation inverted partials sections", ' '); *name; name++) {
        json_t *file = json(unit_file(text_format(c, "%s/%s.json", getenv("MUSTACHE_SPEC"), *name)).data);

        json_array_foreach (j_get(file, "tests"), i, example) {
            if (is_left_out_on_purpose(example))
                continue;
            assert_string_equal(render(j_text(example, "template"), j_get(example, "data"), j_get(example, "partials")),
                                j_text(example, "expected"));
            count++;
        }
    }
    assert_true(count > 90);
}

static void an_incomplete_route_stops_start_up(void **state)
{
    assert_refused(router_add(c, (struct route[]){{GET, "/a", .handler = show_page}, {0}}), "names no permission");
    assert_refused(router_add(c, (struct route[]){{POST, "/a", ADMIN, show_page}, {0}}), "names no scope");
    assert_refused(router_add(c, (struct route[]){{GET, "/a", ADMIN, show_page, "nothing"}, {0}}), "template");
}

int main(void)
{
    const struct CMUnitTest own[] = {
        TEST(values_are_escaped_and_filtered), TEST(a_table_is_shown_as_the_same_rows_of_json_are),
        TEST(a_mistake_in_a_template_names_its_line), TEST(an_incomplete_route_stops_start_up)};
    const struct CMUnitTest specification[] = {TEST(the_examples_of_the_mustache_specification_hold)};

    return cmocka_run_group_tests(own, NULL, NULL)
        || (getenv("MUSTACHE_SPEC") && cmocka_run_group_tests(specification, NULL, NULL));
}
