#include "unit.h"

#include "base/size.h"

static int64_t parsed(const char *text)
{
    int64_t bytes = -1;

    assert_true(size_parse(c, text, &bytes));
    return bytes;
}

static void sizes_are_read_as_people_type_them(void **state)
{
    assert_int_equal(parsed("2TB"), 2000000000000);
    assert_int_equal(parsed("2.5TB"), 2500000000000);
    assert_int_equal(parsed(" 2.5 tb "), 2500000000000);
    assert_int_equal(parsed("2.5\u00A0TB"), 2500000000000);
    assert_int_equal(parsed(".5 terabytes"), 500000000000);
    assert_int_equal(parsed("2.5 TiB"), 2748779069440);
    assert_int_equal(parsed("1700 GiB"), 1825361100800);
}

static void a_doubtful_size_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"750", "Add a unit"},
        {"2,5 TB", "comma"},
        {"1,000 GB", "comma"},
        {"-1 TB", "negative"},
        {"\u22121 TB", "negative"},
        {"", "a number and a unit"},
        {"TB", "a number and a unit"},
        {"1e3 GB", "a number and a unit"},
        {"1.2.3 GB", "a number and a unit"},
        {"1 500 GB", "a number and a unit"},
        {"5 GB TB", "a number and a unit"},
        {"5 tb t", "a number and a unit"},
        {"1001 PB", "too large"},
        {"18446744073709551617 B", "too large"},
        {"99999999999999999999 PiB", "too large"},
        {"999999999999999999999999 B", "too many digits"},
    };
    int64_t bytes;

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(size_parse(c, cases[i][0], &bytes), cases[i][1]);
}

static void sizes_are_shown_in_powers_of_a_thousand(void **state)
{
    assert_string_equal(size_format(c, 0), "0 B");
    assert_string_equal(size_format(c, 450000000000), "450 GB");
    assert_string_equal(size_format(c, 1825361100800), "1.83 TB");
    assert_string_equal(size_format(c, 999999999), "1 GB");
    assert_string_equal(size_format(c, INT64_MAX), "9.22 EB");
}

static void a_size_survives_a_form_unchanged(void **state)
{
    static const int64_t sizes[] = {0, 1, 1023, 2500000000000, 1825361100800, 2748779069440, 999999999999999999};

    assert_string_equal(size_format_exact(c, 1825361100800), "1700 GiB");
    assert_string_equal(size_format_exact(c, 500000000000), "500 GB");
    assert_string_equal(size_format_exact(c, 200000000), "200 MB");
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_int_equal(parsed(size_format_exact(c, sizes[i])), sizes[i]);
}

RUN_TESTS(TEST(sizes_are_read_as_people_type_them), TEST(a_doubtful_size_is_refused_with_the_cause),
          TEST(sizes_are_shown_in_powers_of_a_thousand), TEST(a_size_survives_a_form_unchanged))
