#include "unit.h"

#include "base/clock.h"
#include "db/changes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static struct ctx writer;
static char folder[32];
static int makings;

/* `c` reads, and `writer` has a connection of its own. */
static void open_both(void)
{
    memcpy(folder, "/tmp/changes.XXXXXX", sizeof "/tmp/changes.XXXXXX");
    assert_non_null(mkdtemp(folder));
    writer = (struct ctx){0};
    assert_true(
        db_open(&writer, CONCAT(c, folder, "/db"), true)
        && db_script(
            &writer,
            "CREATE TABLE note (id INTEGER PRIMARY KEY); CREATE TABLE other (n); CREATE TABLE tally (n);"
            "CREATE TABLE tag (note REFERENCES note ON DELETE CASCADE); CREATE VIEW notes AS SELECT count(*) FROM note;"
            "CREATE TRIGGER tallied AFTER INSERT ON note BEGIN INSERT INTO tally VALUES (1); END")
        && db_open(c, CONCAT(c, folder, "/db"), false));
}

static void close_both(void)
{
    ctx_close(&writer);
    unit_close_context(NULL);
    assert_int_equal(unlink(CONCAT(c, folder, "/db")) | rmdir(folder), 0);
}

#define READING(sql) (db_begin_reading(c), assert_true(db_run(c, sql, IN())), db_reading(c))

static void a_reading_ends_when_a_change_to_one_of_its_tables_is_committed(void **state)
{
    open_both();
    struct db_reading notes = READING("SELECT * FROM notes"), tally = READING("SELECT n FROM tally");

    assert_true(db_run(&writer, "INSERT INTO other VALUES (1)", IN())
                && db_run(&writer, "DELETE FROM note WHERE id = 9", IN())
                && db_run_quietly(&writer, "INSERT INTO note VALUES (1)", IN()));
    assert_true(tx_begin(&writer) && db_run(&writer, "INSERT INTO note VALUES (2)", IN()));
    assert_true(db_reading_holds(&notes) && db_reading_holds(&tally));
    struct db_reading meanwhile = READING("SELECT * FROM notes");
    assert_true(tx_end(&writer, true));
    assert_false(db_reading_holds(&notes) || db_reading_holds(&tally) || db_reading_holds(&meanwhile));

    assert_true(db_run(&writer, "INSERT INTO tag VALUES (1)", IN()));
    struct db_reading tags = READING("SELECT * FROM tag"), others = READING("SELECT * FROM other");
    assert_true(db_run(&writer, "DELETE FROM note WHERE id = 1", IN()) && db_reading_holds(&others)
                && db_script(&writer, "DELETE FROM other"));
    assert_false(db_reading_holds(&tags) || db_reading_holds(&others));

    notes = READING("SELECT * FROM notes");
    notes.begun_at -= READING_SECONDS;
    assert_false(db_reading_holds(&notes));
    close_both();
}

static bool count_notes(struct ctx *own, const void *argument, void **value)
{
    makings++;
    assert_int_equal(own->actor.id, 0);
    return db_one(own, "SELECT * FROM notes", IN(), OUT((int64_t *)(*value = NEW(own, int64_t, 1))));
}

static int64_t shared_count(struct ctx *viewer)
{
    const int64_t *count = &(int64_t){-1};

    assert_true(db_share(viewer, (struct shared){folder, count_notes}, &count));
    return *count;
}

static void a_shared_value_is_made_once_for_each_committed_change(void **state)
{
    open_both();
    c->actor.id = 7;
    assert_int_equal(shared_count(c) + shared_count(&writer), 0);
    assert_int_equal(makings, 1);

    assert_true(tx_begin(&writer) && db_run(&writer, "INSERT INTO note VALUES (1)", IN()));
    assert_int_equal(shared_count(&writer), 1);
    assert_int_equal(shared_count(c), 0);
    assert_true(tx_end(&writer, true));
    assert_int_equal(shared_count(c), 1);

    /* Whoever uses it depends on its tables. */
    db_begin_reading(c);
    assert_int_equal(shared_count(c), 1);
    struct db_reading user = db_reading(c);

    /* One that is made in an old snapshot is not given to others. */
    assert_true(db_begin_snapshot(c) && db_run(c, "SELECT * FROM other", IN())
                && db_run(&writer, "INSERT INTO note VALUES (2)", IN()));
    assert_int_equal(shared_count(c), 1);
    assert_int_equal(shared_count(&writer), 2);
    db_end_snapshot(c);
    assert_false(db_reading_holds(&user));
    close_both();
}

static atomic_int slow_makings;
static atomic_bool may_finish;

/* Only the first is held up. */
static bool make_slowly(struct ctx *own, const void *argument, void **value)
{
    bool is_first = ++slow_makings == 1;

    while (is_first && !may_finish)
        usleep(1000);
    *value = is_first ? "first" : "later";
    return true;
}

static void *share_slowly(void *viewer)
{
    void *value = NULL;

    return db_share(viewer, (struct shared){folder, make_slowly}, &value) ? value : NULL;
}

static void a_viewer_waits_for_a_value_that_is_being_made_but_not_without_end(void **state)
{
    pthread_t other;
    void *theirs;

    open_both();
    assert_int_equal(pthread_create(&other, NULL, share_slowly, &writer), 0);
    while (!slow_makings)
        usleep(1000);
    int64_t started_ms = clock_monotonic_ms();
    assert_string_equal(share_slowly(c), "later");
    assert_true(clock_monotonic_ms() - started_ms >= 50);
    may_finish = true;
    assert_int_equal(pthread_join(other, &theirs), 0);
    assert_string_equal(theirs, "first");
    close_both();
}

RUN_TESTS(TEST(a_reading_ends_when_a_change_to_one_of_its_tables_is_committed),
          TEST(a_shared_value_is_made_once_for_each_committed_change),
          TEST(a_viewer_waits_for_a_value_that_is_being_made_but_not_without_end))
