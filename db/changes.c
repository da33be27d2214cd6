#include "db/connection.h"

#include "base/clock.h"

#include <stdatomic.h>

enum { WORDS = COUNT(((struct table_set *)0)->words), BITS = 64 * WORDS };

static _Atomic uint64_t last_stamp, stamps[BITS];

void table_set_add(struct table_set *set, const struct table_set *more)
{
    for (size_t i = 0; i < WORDS; i++)
        set->words[i] |= more->words[i];
}

static void add_name(struct table_set *set, const char *name)
{
    uint64_t bit = text_hash(name) % BITS;

    set->words[bit / 64] |= UINT64_C(1) << bit % 64;
}

/* SQLite calls it while it compiles a statement, for its views and triggers too. */
static int note_table(void *connection, int action, const char *table, const char *column, const char *file,
                      const char *trigger)
{
    struct db *db = connection;

    if (action == SQLITE_READ)
        add_name(&db->compiled.reads, table);
    else if (action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE)
        add_name(&db->compiled.writes, table);
    return SQLITE_OK;
}

void db_follow_changes(struct db *db)
{
    sqlite3_set_authorizer(db->handle, note_table, db);
}

void db_note_statement(struct db *db, const struct tables_used *used, bool is_quiet)
{
    int64_t changes = sqlite3_total_changes64(db->handle);

    table_set_add(&db->reading.tables, &used->reads);
    if (changes != db->changes && !is_quiet) {
        table_set_add(&db->written, &used->writes);
        db->has_written = true;
    }
    db->changes = changes;
    if (!db->has_written || !sqlite3_get_autocommit(db->handle))
        return;
    uint64_t stamp = ++last_stamp;
    for (size_t i = 0; i < WORDS; i++) {
        for (uint64_t word = db->written.words[i]; word; word &= word - 1) {
            _Atomic uint64_t *place = &stamps[64 * i + (size_t)__builtin_ctzll(word)];
            for (uint64_t seen = *place; seen < stamp && !atomic_compare_exchange_weak(place, &seen, stamp);)
                continue;
        }
    }
    db->written = (struct table_set){0};
    db->has_written = false;
}

void db_begin_reading(struct ctx *c)
{
    c->db->reading = (struct db_reading){.stamp = last_stamp, .begun_at = clock_now()};
}

struct db_reading db_reading(const struct ctx *c)
{
    return c->db->reading;
}

bool db_reading_holds(const struct db_reading *reading)
{
    int64_t age_seconds = clock_now() - reading->begun_at;

    if (age_seconds < 0 || age_seconds >= READING_SECONDS)
        return false;
    for (size_t i = 0; i < WORDS; i++)
        for (uint64_t word = reading->tables.words[i]; word; word &= word - 1)
            if (stamps[64 * i + (size_t)__builtin_ctzll(word)] > reading->stamp)
                return false;
    return true;
}
