#include "unit.h"

#include "base/clock.h"
#include "base/json_write.h"
#include "base/process.h"
#include "base/recycle.h"

static void text_that_is_not_utf8_is_mended(void **state)
{
    assert_string_equal(text_mend(c, "a\xff\0\xc3\xa9\xc3", 6), "a\uFFFD\uFFFDé\uFFFD");
    assert_false(text_is_utf8("\xc0\x80", 2));         /* overlong */
    assert_false(text_is_utf8("\xed\xa0\x80", 3));     /* a surrogate */
    assert_false(text_is_utf8("\xf4\x90\x80\x80", 4)); /* past the last character */
    assert_int_equal(text_partial_tail("a\xe2\x82", 3), 2);
    assert_int_equal(text_partial_tail("a\xe2\x82\xac", 4), 0);
}

static void every_byte_survives_percent_encoding(void **state)
{
    char all[256] = "";

    for (int byte = 1; byte < 256; byte++)
        all[byte - 1] = (char)byte;
    const char *encoded = url_encode(c, all);
    assert_string_equal(url_decode(c, encoded, strlen(encoded)).data, all);
    assert_string_equal(url_decode(c, "%zz+%4", 6).data, "%zz %4");
}

static void numbers_are_whole_and_do_not_overflow(void **state)
{
    int64_t value;

    assert_true(text_to_int("9223372036854775807", &value));
    for (const char *const *text = ARGV("9223372036854775808", "", "-1", "1.0", " 1", "1e3"); *text; text++)
        assert_false(text_to_int(*text, &value));
}

static void times_are_read_in_any_zone(void **state)
{
    int64_t time;

    for (const char *const *text = ARGV("2030-06-01", "2030-06-01T23:59:59Z", "2030-06-02T01:59:59.25+02:00"); *text;
         text++) {
        assert_true(clock_parse(*text, &time));
        assert_string_equal(clock_rfc3339(c, time), "2030-06-01T23:59:59Z");
    }
    for (const char *const *text = ARGV("2030-02-30", "30-06-01", "2030-06-01T10:00:00", "2030-06-01x", ""); *text;
         text++)
        assert_false(clock_parse(*text, &time));
    assert_string_equal(clock_duration(c, 0), "0 s");
    assert_string_equal(clock_duration(c, 2 * HOUR + 5 * MINUTE + 9), "2 h 5 min");
}

static void the_quick_formats_agree_with_the_c_library(void **state)
{
    for (int64_t time = -DAY; time < 500 * (366 * DAY); time += DAY - 7) {
        struct ctx day = {0};

        assert_string_equal(clock_rfc3339(&day, time), clock_format(&day, time, "%Y-%m-%dT%H:%M:%SZ"));
        ctx_close(&day);
    }
    assert_string_equal(text_of_int(c, INT64_MIN), "-9223372036854775808");
    assert_string_equal(text_of_int(c, 0), "0");
    for (int width = 250; width < 260; width++)
        assert_string_equal(text_format(c, "%*d", width, 17) + width - 2, "17");
}

static void a_recycled_block_is_large_enough(void **state)
{
    for (size_t round = 0; round < 3; round++) {
        for (size_t size = 1; size < 700; size++) {
            size_t wanted = round == 1 ? 700 - size : size;

            recycle_give(memset(recycle_take(wanted), 'x', wanted)); /* ASan sees an overflow */
        }
    }
    void *block = recycle_take(40);
    recycle_give(block);
    assert_ptr_equal(recycle_take(40), block);
    recycle_give(block);
    recycle_give(NULL);
}

static void fractions_are_written_as_printf_does(void **state)
{
    static const double values[] = {0,
                                    -0.0,
                                    1,
                                    0.5,
                                    2.5,
                                    0.125,
                                    0.1,
                                    1.0 / 3,
                                    2.0 / 3,
                                    99.995,
                                    0.0001,
                                    0.00009,
                                    1234.000001,
                                    999999.9999999999,
                                    12345678901234.5,
                                    1e14,
                                    1e300,
                                    -17.25,
                                    0.999999999999999944};

    for (size_t i = 0; i < COUNT(values); i++) {
        assert_string_equal(text_of_real(c, values[i]), text_format(c, "%.15g", values[i]));
        for (int decimals = 0; decimals <= 6; decimals++)
            assert_string_equal(text_of_fixed(c, values[i], decimals), text_format(c, "%.*f", decimals, values[i]));
    }
}

static void a_reply_is_written_as_jansson_would(void **state)
{
    json_t *rows = j_own(
        c,
        json_loads(
            "[{\"cursor\":1,\"a\\\"\":\"<\\n\\\\\\u00e9\\u007f\",\"b\":[1,-2.5,3.0,null,{}]},{\"b\":[[],true,false]}]",
            0, NULL));
    struct table table = table_of_objects(c, rows);
    struct buffer whole = buffer_new(c), list = buffer_new(c);

    json_write(&whole, rows);
    assert_string_equal(whole.data, j_dump(c, rows));
    json_write_list(&list, &table, OBJECT(c, {"next", json_null()}));
    json_object_del(json_array_get(rows, 0), "cursor");
    assert_string_equal(list.data, j_dump(c, OBJECT(c, {"items", J(rows)}, {"next", json_null()})));
}

static void a_key_with_a_dot_is_no_path(void **state)
{
    json_t *names;

    assert_true(j_parse(c, bytes_of("{\"a.b\": 1, \"a.c\": \"key\", \"a\": {\"b\": 2, \"c\": \"path\"}}"), &names));
    assert_int_equal(j_key_int(names, "a.b"), 1);
    assert_int_equal(j_int(names, "a.b"), 2);
    assert_string_equal(j_key_text(names, "a.c"), "key");
    assert_string_equal(j_text(names, "a.c"), "path");
    assert_int_equal(j_key_int(names, "absent"), 0);
    assert_null(j_key_text(NULL, "a.c"));
}

static void a_program_gets_its_arguments_as_they_are(void **state)
{
    struct bytes output;

    assert_true(process_run(c, ARGV("printf", "%s", "$(id); *"), 10, &output));
    assert_string_equal(output.data, "$(id); *");
    assert_refused(process_run(c, ARGV("sh", "-c", "echo cause >&2; exit 1"), 10, NULL), "sh failed: cause");
    assert_refused(process_run(c, ARGV("sleep", "600"), 1, NULL), "was stopped");
    assert_refused(process_run(c, ARGV("no-such-program"), 1, NULL), "not installed");
}

RUN_TESTS(TEST(text_that_is_not_utf8_is_mended), TEST(every_byte_survives_percent_encoding),
          TEST(numbers_are_whole_and_do_not_overflow), TEST(times_are_read_in_any_zone),
          TEST(the_quick_formats_agree_with_the_c_library), TEST(a_recycled_block_is_large_enough),
          TEST(fractions_are_written_as_printf_does), TEST(a_reply_is_written_as_jansson_would),
          TEST(a_key_with_a_dot_is_no_path), TEST(a_program_gets_its_arguments_as_they_are))
