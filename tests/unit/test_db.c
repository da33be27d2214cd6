#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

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
    assert_true(db_row(c,
                       "SELECT :made_at AS made_at, :me AS me, :n AS is_on, :n AS n, :tags_json AS tags_json,"
                       " :gone AS gone",
                       IN(NAMED(made_at, 86400), NAMED(n, 2), NAMED(tags_json, "[1]"), NAMED(gone, (char *)NULL)),
                       &row));
    assert_string_equal(
        j_dump(c, row),
        "{\"made_at\":\"1970-01-02T00:00:00Z\",\"me\":7,\"is_on\":true,\"n\":2,\"tags\":[1],\"gone\":null}");
    assert_refused(db_run(c, "SELECT ?, ?", IN(1)), "do not match");
    assert_refused(db_run(c, "SELECT ?", IN(1, 2)), "do not match");
}

static void values_are_bound_by_name_in_any_order(void **state)
{
    struct {
        int64_t id;
    } team = {1}, *person = &(__typeof__(team)){2};
    json_t *row = OBJECT(c, {"name", J("kim")});
    const char *found = NULL;

    open_notes();
    assert_true(db_one(c, "SELECT :name || :limit || :person_id || :team_id",
                       IN(team.id, person->id, NAMED(limit, INT64_C(3) * 3), j_text(row, "name")), OUT(&found)));
    assert_string_equal(found, "kim921");
    assert_refused(db_run(c, "SELECT :am_id", IN(team.id)), "do not match");
}

static void a_view_knows_the_actor_and_the_values_of_each_statement(void **state)
{
    const char *found = NULL;

    open_notes();
    assert_true(
        db_script(c, "CREATE TEMP VIEW asked AS SELECT actor_id() || actor_is_admin() || argument('word') AS text"));
    for (int64_t id = 1; id <= 2; id++) {
        const char *word = id == 1 ? "one" : "two";

        c->actor = (struct actor){id, .is_admin = id == 1};
        assert_true(db_one(c, "SELECT text FROM asked", IN(word), OUT(&found)));
        assert_string_equal(found, id == 1 ? "11one" : "20two");
    }
    assert_refused(db_run(c, "SELECT text FROM asked", IN()), "has no value");
}

static void rows_become_structs_by_name_and_a_stray_column_is_an_error(void **state)
{
    struct item {
        int64_t size;
        bool is_odd;
        const char *name;
    };
    static const struct db_field fields[] = {
        FIELD(struct item, size), FIELD(struct item, is_odd), FIELD(struct item, name), {0}};
    struct {
        ITEMS(struct item);
    } list = {0};

    open_notes();
    assert_true(db_structs(c,
                           "WITH n (i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 100)"
                           " SELECT 'n' || i AS name, i % 2 AS is_odd, i AS size FROM n",
                           IN(), fields, &list));
    assert_int_equal(list.count, 100);
    EACH (item, list) {
        assert_int_equal(item->size, item - list.items + 1);
        assert_int_equal(item->is_odd, item->size % 2);
        assert_string_equal(item->name, text_format(c, "n%" PRId64, item->size));
    }
    assert_refused(db_structs(c, "SELECT 1 AS szie", IN(), fields, &list), "szie has no field");
}

static void a_table_holds_what_json_rows_would(void **state)
{
#define ROWS                                                                                                           \
    "WITH n (i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 300) SELECT i, i / 4.0 AS part,"                    \
    " i AS made_at, i % 2 AS is_odd, '[' || i || ']' AS tags_json, NULL AS gone, CAST(x'61ff' AS TEXT)"                \
    " || i AS name FROM n WHERE i <= ?"
    struct table table = {0};
    json_t *rows = NULL;

    open_notes();
    assert_true(db_table(c, ROWS, IN(300), &table) && db_rows(c, ROWS, IN(300), &rows));
    assert_int_equal(table.row_count, 300);
    assert_int_equal(table.column_count, 7);
    for (size_t i = 0; i < table.row_count; i++)
        for (size_t column = 0; column < table.column_count; column++)
            assert_true(json_equal(j_own(c, cell_new_json(table.rows[i][column])),
                                   j_get(json_array_get(rows, i), table.names[column])));
    assert_string_equal(table_cell(&table, 299, "name")->text, "a\uFFFD300");

    assert_true(db_table(c, ROWS, IN(0), &table));
    assert_int_equal(table.row_count, 0);
    assert_string_equal(table.names[4], "tags");
}

static void a_snapshot_does_not_see_later_changes(void **state)
{
    char folder[] = "/tmp/gatehouse-test-XXXXXX";
    const char *path = CONCAT(c, mkdtemp(folder), "/notes.db");
    struct ctx writer = {0};

    assert_true(db_open(c, path, true) && db_script(c, "CREATE TABLE note (text TEXT)") && add("early"));
    assert_true(db_open(&writer, path, false) && db_begin_snapshot(c) && tx_is_open(c));
    assert_string_equal(notes(), "early");
    assert_true(db_run(&writer, "DELETE FROM note", IN()));
    assert_string_equal(notes(), "early");
    db_end_snapshot(c);
    assert_false(tx_is_open(c));
    assert_string_equal(notes(), "");
    ctx_close(&writer);
    ctx_close(c);
    assert_int_equal(unlink(text_format(c, "%s/notes.db", folder)) || rmdir(folder), 0);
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

RUN_TESTS(TEST(a_columns_name_gives_its_type), TEST(a_table_holds_what_json_rows_would),
          TEST(values_are_bound_by_name_in_any_order), TEST(a_view_knows_the_actor_and_the_values_of_each_statement),
          TEST(rows_become_structs_by_name_and_a_stray_column_is_an_error), TEST(a_snapshot_does_not_see_later_changes),
          TEST(a_failed_transaction_undoes_only_its_own_work), TEST(a_read_only_connection_refuses_to_write),
          TEST(an_upgrade_saves_a_copy_and_a_broken_one_changes_nothing))
