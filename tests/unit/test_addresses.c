#include "unit.h"

#include "server/features/groups/addresses.h"

static void test_addresses_are_read_as_people_paste_them(void **state)
{
    static const char *const pastes[] = {
        "kim@example.org lee@example.org",
        "kim@example.org,lee@example.org,, \n\n KIM@example.org;",
        "Kim Sample <kim@example.org>; Sample, Lee <Lee@Example.org>",
        "\"Sample, Kim\" <kim@example.org>, lee.sample <lee@example.org>",
        "Kim\tSample, Dr.\tkim@example.org\r\nL\u00e9e\tSample\tlee@example.org\r\n",
        "mailto:kim@example.org\u00a0and 'lee@example.org'.",
        "kim@example.org (Kim)\n[lee@example.org]",
    };
    json_t *addresses;

    for (size_t i = 0; i < COUNT(pastes); i++) {
        assert_true(addresses_parse(c, pastes[i], &addresses));
        assert_string_equal(j_join(c, addresses, " "), "kim@example.org lee@example.org");
    }
}

static void test_what_is_no_address_is_quoted_and_never_dropped(void **state)
{
    static const char *const cases[][2] = {
        {"kim@example.org, lee", "\"lee\""},
        {"kim@example.org\nLee Sample", "\"Lee Sample\""},
        {"kim@example.org lee.example.org", "\"lee.example.org\""},
        {"Kim <kim@example.org>, Lee <lee.example.org>", "\"lee.example.org\""},
        {"kim@example", "\"kim@example\""},
        {"kim@@example.org", "\"kim@@example.org\""},
        {"l\u00e9e@example.org", "\"l\u00e9e@example.org\""},
        {" ;, ", "at least one"},
    };
    json_t *addresses;

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(addresses_parse(c, cases[i][0], &addresses), cases[i][1]);
}

RUN_TESTS(TEST(test_addresses_are_read_as_people_paste_them), TEST(test_what_is_no_address_is_quoted_and_never_dropped))
