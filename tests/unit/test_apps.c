#include "unit.h"

#include "server/core/proxy/head.h"
#include "server/features/apps/headers.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/report.h"
#include "server/features/apps/settings.h"

static bool read_request(const char *text, struct head *head)
{
    struct body body;

    return head_read_request(c, bytes_of(text), head) && body_begin(c, head, &body);
}

static void a_request_that_could_be_read_in_two_ways_is_refused(void **state)
{
    static const char *const fields[] = {
        "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: +1",
        "Content-Length: 1, 1",
        "Content-Length : 1",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "A: b\nContent-Length: 1",
        "A: b\rc",
        "A: b\r\n c",
        "No colon",
        ": no name",
        "Host: second",
    };
    static const char *const lines[] = {"GET http://a/ HTTP/1.1", "GET / HTTP/2.0", "GET /", "", "GET / a HTTP/1.1"};
    static const char with_nul[] = "GET / HTTP/1.1\r\nHost: a\0b\r\n\r\n";
    struct head head;

    assert_true(read_request("PUT /a?b HTTP/1.1\r\nhost:a \r\nContent-Length: 1\r\n\r\n", &head));
    assert_string_equal(head_write(c, &head).data, "PUT /a?b HTTP/1.1\r\nhost: a\r\nContent-Length: 1\r\n\r\n");
    for (size_t i = 0; i < COUNT(fields); i++)
        assert_refused(read_request(text_format(c, "PUT / HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n", fields[i]), &head), "");
    for (size_t i = 0; i < COUNT(lines); i++)
        assert_refused(read_request(text_format(c, "%s\r\nHost: a\r\n\r\n", lines[i]), &head), "first line");
    assert_refused(head_read_request(c, (struct bytes){with_nul, sizeof with_nul - 1}, &head), "not valid");
    assert_refused(head_read_reply(c, bytes_of("SSH-2.0 200\r\n\r\n"), &head), "first line");
}

static void chunks_end_in_the_same_place_however_they_arrive(void **state)
{
    static const char text[] = "A\r\n0\r\n\r\n56789\r\n1\r\nx\r\n0\r\n\r\nGET /next";
    static const char *const broken[] = {"\r\n", "1;a\r\n", "1\nx", "1\r\nxy", "0\r\nA: b", "1000000000000000\r\n"};

    for (size_t split = 0; split < sizeof text; split++) {
        struct body body = {CHUNK_SIZE};
        size_t first = split, second = strlen(text) - split;

        assert_true(body_follow(&body, text, &first) && body_follow(&body, text + split, &second));
        assert_int_equal(first + second, strlen(text) - strlen("GET /next"));
    }
    for (size_t i = 0; i < COUNT(broken); i++)
        assert_false(body_follow(&(struct body){CHUNK_SIZE}, broken[i], &(size_t){strlen(broken[i])}));
}

static void a_report_cannot_name_another_node_or_port(void **state)
{
    struct app_report report;

    app_config.ports = (struct port_range){20000, 20009};
    assert_true(app_report_parse(c, "gpu2 20009 3 1\n", "gpu[1-2]", &report));
    assert_int_equal(report.port, 20009);
    assert_refused(app_report_parse(c, "gpu3 20000 0 0", "gpu[1-2]", &report), "node");
    assert_refused(app_report_parse(c, "gpu1 22 0 0", "gpu[1-2]", &report), "port");
    assert_refused(app_report_parse(c, "gpu1 20010 0 0", "gpu[1-2]", &report), "port");
    assert_refused(app_report_parse(c, "", "gpu[1-2]", &report), "no sense");
}

static void only_names_directly_under_the_wildcard_are_apps(void **state)
{
    app_config.url = "https://*.apps.example.org";
    assert_string_equal(app_label_of(c, "Code-1.Apps.example.org:443"), "code-1");
    assert_null(app_label_of(c, "a.code-1.apps.example.org"));
    assert_null(app_label_of(c, "code-1.apps.example.org.example.com"));
    assert_null(app_label_of(c, ""));
}

static void a_browser_without_fetch_metadata_is_judged_by_its_origin(void **state)
{
    struct head head;

    assert_true(read_request("POST / HTTP/1.1\r\nHost: a\r\nOrigin: https://a\r\n\r\n", &head));
    assert_true(app_check_origin(c, &head, "https://a"));
    assert_refused(app_check_origin(c, &head, "https://b"), "another site");
}

static void a_definition_is_split_into_keys_directives_and_script(void **state)
{
    struct app_kind kind;

    assert_true(app_kind_parse(c, "board.sh", "#APP title = A = B\r\n#SBATCH --qos=short\r\nexec board\r\n", &kind));
    assert_string_equal(kind.title, "A = B");
    assert_string_equal(kind.directives, "#SBATCH --qos=short\n");
    assert_string_equal(kind.script, "exec board");
    assert_refused(app_kind_parse(c, "board.sh", "#APP title = A\n# nothing\n", &kind), "a command");
    assert_refused(app_kind_parse(c, "My.Board.sh", "", &kind), "small letters");
    assert_refused(app_kind_parse(c, "board.sh", "#APP is_service = maybe", &kind), "line 1: is_service must be yes");
}

RUN_TESTS(TEST(a_request_that_could_be_read_in_two_ways_is_refused),
          TEST(chunks_end_in_the_same_place_however_they_arrive), TEST(a_report_cannot_name_another_node_or_port),
          TEST(only_names_directly_under_the_wildcard_are_apps),
          TEST(a_browser_without_fetch_metadata_is_judged_by_its_origin),
          TEST(a_definition_is_split_into_keys_directives_and_script))
