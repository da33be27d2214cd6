#include "unit.h"

#include <stdlib.h>

#define SCRIPT(name, sql)                                                                                              \
    {                                                                                                                  \
        name,                                                                                                          \
        {                                                                                                              \
            sql, sizeof sql - 1                                                                                        \
        }                                                                                                              \
    }

static void open_notes(void)
{
    assert_true(db_open(c, ":memory:", true) && db_script(c, "CREATE TABLE note (text TEXT UNIQUE)"));
}

static const char *notes(void)
{
    json_t *texts = NULL;

    assert_true(db_column(c, "SELECT text FROM note ORDER BY text", IN(), &texts));
    return j_join(c, texts, ",");
}

static bool add(const char *text)
{
    return db_run(c, "INSERT INTO note VALUES (?)", IN(text));
}

static void a_columns_name_gives_its_type(void **state)
{
    json_t *row = NULL;

    open_notes();
    c->actor.id = 7;
    assert_true(db_row(c, "SELECT ? AS made_at, :me AS me, :n AS is_on, :n AS n, ? AS tags_json, ? AS gone",
                       IN(86400, 2, "[1]", (char *)NULL), &row));
    assert_string_equal(
        j_dump(c, row),
        "{\"made_at\":\"1970-01-02T00:00:00Z\",\"me\":7,\"is_on\":true,\"n\":2,\"tags\":[1],\"gone\":null}");
    assert_refused(db_run(c, "SELECT ?, ?", IN(1)), "do not match");
    assert_refused(db_run(c, "SELECT ?", IN(1, 2)), "do not match");
}

static void a_failed_transaction_undoes_only_its_own_work(void **state)
{
    open_notes();
    assert_true(tx_begin(c) && add("outer"));
    assert_false(tx_begin(c) && tx_end(c, add("inner") && add("outer")));
    assert_true(recover_from(c, E_CONFLICT));
    assert_true(tx_end(c, true));
    assert_string_equal(notes(), "outer");
}

static void a_read_only_connection_refuses_to_write(void **state)
{
    open_notes();
    db_set_read_only(c, true);
    assert_refused(add("x"), "read-only");
    assert_string_equal(notes(), "");
}

static void an_upgrade_saves_a_copy_and_a_broken_one_changes_nothing(void **state)
{
    struct embedded_file scripts[] = {
        SCRIPT("0001_notes.sql", "CREATE TABLE note (text TEXT); INSERT INTO note VALUES ('old')"), {0}, {0}};
    char folder[] = "/tmp/gatehouse-test-XXXXXX";
    const char *path = text_format(c, "%s/db", mkdtemp(folder)), *copy = text_format(c, "%s.before-0002", path);
    struct ctx owner = {0};

    assert_true(db_open(&owner, path, true));
    c->db = owner.db;
    assert_true(db_migrate(c, path, scripts, true));
    scripts[1] = (struct embedded_file)SCRIPT("0002_more.sql", "DELETE FROM note; NONSENSE");
    assert_refused(db_migrate(c, path, scripts, true), "0002_more.sql failed");
    assert_string_equal(notes(), "old");
    scripts[1] = (struct embedded_file)SCRIPT("0002_more.sql", "INSERT INTO note VALUES ('new')");
    assert_true(db_migrate(c, path, scripts, true) && db_migrate(c, path, scripts, true));
    assert_string_equal(notes(), "new,old");

    assert_true(db_open(&owner, copy, false));
    c->db = owner.db;
    assert_string_equal(notes(), "old");
    ctx_close(&owner);
    assert_int_equal(unlink(path) | unlink(copy) | rmdir(folder), 0);
}

RUN_TESTS(TEST(a_columns_name_gives_its_type), TEST(a_failed_transaction_undoes_only_its_own_work),
          TEST(a_read_only_connection_refuses_to_write), TEST(an_upgrade_saves_a_copy_and_a_broken_one_changes_nothing))
