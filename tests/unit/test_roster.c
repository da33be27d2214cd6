#include "unit.h"

#include "server/features/import/roster.h"

#define ZOE "zoe|Zo\u00EB Sample|zoe@example.org"

static const char *read_bytes(struct bytes file)
{
    json_t *people, *person, *lines = j_array(c);
    const char *name;

    if (!roster_parse(c, file, &people))
        return recover(c).message;
    json_object_foreach (people, name, person)
        j_push(lines, text_format(c, "%s|%s|%s", name, j_text(person, "full_name"), j_text(person, "email")));
    return j_join(c, lines, " ");
}

static void test_a_sheet_reads_the_same_however_it_was_saved(void **state)
{
    static const char *const files[] = {
        "username,name,email\nzoe,Zo\u00EB Sample,zoe@example.org",
        "\uFEFFUser Name;FULL NAME;E-Mail\r\nzoe;Zo\u00EB Sample;zoe@example.org\r\n",
        "sep=;\rLogin;Name;Mail\rzoe ; Zo\xEB  Sample ;zoe@example.org\r",
        "Sample people, spring\t\t\n\nemail\tuid\tcn\n\t\t\nzoe@example.org\tzoe\tZo\u00EB\u00A0Sample\n\n",
        ",Username,First name,Surname,Email address,\n,\"zoe\",\"Zo\u00EB\",\"Sample\",Zoe <zoe@example.org>,\n",
        "uid,username,name,email\n5001,=\"zoe\",\"Zo\u00EB\nSample\",mailto:zoe@example.org\nuid,username,name,email\n",
        "user,name,email\nzoe,Zo\u00EB Sample,zoe@example.org\nzoe,Zo\u00EB Sample,ZOE@example.org\nTotal: 2\n",
    };

    for (size_t i = 0; i < COUNT(files); i++)
        assert_string_equal(read_bytes(bytes_of(files[i])), ZOE);
}

static void test_excels_unicode_text_is_read(void **state)
{
    struct buffer file = buffer_new(c);

    buffer_add(&file, "\xFF\xFE");
    for (const char *at = "username\tname\temail\r\nzoe\tZo\xEB Sample\tzoe@example.org\r\n"; *at; at++)
        buffer_add_bytes(&file, (char[]){*at, '\0'}, 2);
    assert_string_equal(read_bytes(buffer_bytes(&file)), ZOE);
}

static void test_names_that_differ_only_in_case_are_two_people(void **state)
{
    assert_string_equal(read_bytes(bytes_of("username,name\nkim,Kim Sample\nKim,Lee Sample\n")),
                        "kim|Kim Sample| Kim|Lee Sample|");
}

static void test_quotes_and_missing_values(void **state)
{
    assert_string_equal(read_bytes(bytes_of("username,name,email\n"
                                            "kim,\"Sample, \"\"Kim\"\"\",N/A\n"
                                            "lee,,lee@example.org\n"
                                            "pat,Pat 5\" Sample\n")),
                        "kim|Sample, \"Kim\"| lee||lee@example.org pat|Pat 5\" Sample|");
}

static void test_what_is_ambiguous_is_refused_with_its_row_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "No row is a header"},
        {"kim,Kim Sample,kim@example.org\n", "No row is a header"},
        {"PK\3\4", "workbook"},
        {"Title\nusername,email,E-mail\n", "Row 2: columns 2 and 3 could both be the email address"},
        {"username,name,first name\n", "Row 1: \"name\" could be the full name or the last name"},
        {"username,email,name\nkim,kim@example.org,Sample, Kim\n", "Row 2: it has 4 cells, and the header has 3"},
        {"username,email\n\nkim;kim@example.org\n", "Row 3: it is all in one cell"},
        {"username,email\nkim,kim@example.org; k@example.org\n",
         "Row 2: \"kim@example.org; k@example.org\" holds several"},
        {"username,email\nkim,kim at example.org\n", "Row 2: \"kim at example.org\" is not an email address"},
        {"username,email\n,kim@example.org\n", "Row 2: it has no username"},
        {"username,name\nkim,\"Kim\nSample\"\nkim,Lee Sample\n", "Row 3: kim is also in row 2"},
        {"username,email\nkim,kim@example.org\nlee,KIM@example.org\n", "Row 3: kim@example.org is also the address"},
        {"username,name\nkim,\"Kim\nlee,Lee\n", "Row 2: a quote is opened and never closed"},
        {"username,name,email\nkim,\"Kim,kim@example.org\nlee,\"Lee\",lee@example.org\n", "Row 2: a quote is opened"},
        {"username,name,email\nkim,\"Kim,kim@example.org\nlee,Lee\",lee@example.org\n", "Row 2: the full name runs on"},
        {"username,name\nzoe,Zoe\n\x1A", "it has control characters"},
        {"username,name\nkim,\x1B[31mKim\n", "Row 2: the name holds a control character"},
        {"username,email\nkim,x\nlee,y\n", "address.\nRow 3:"},
    };
    json_t *people;

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(roster_parse(c, bytes_of(cases[i][0]), &people), cases[i][1]);
}

RUN_TESTS(TEST(test_a_sheet_reads_the_same_however_it_was_saved), TEST(test_excels_unicode_text_is_read),
          TEST(test_names_that_differ_only_in_case_are_two_people), TEST(test_quotes_and_missing_values),
          TEST(test_what_is_ambiguous_is_refused_with_its_row_and_cause))
