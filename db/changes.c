#include "db/connection.h"

#include "base/clock.h"
#include "base/file.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { WORDS = COUNT(((struct table_set *)0)->words), BITS = 64 * WORDS };

static struct stamps {
    _Atomic uint64_t last, of_tables[BITS];
} own_stamps, *stamps = &own_stamps;

/* Its room is taken first, since a write to a mapping cannot report a full disk. */
void db_share_changes(struct ctx *c, const char *path)
{
    int fd = stamps == &own_stamps ? file_own(c, open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) : -1;
    void *mapped = fd >= 0 && posix_fallocate(fd, 0, sizeof *stamps) == 0
                     ? mmap(NULL, sizeof *stamps, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;

    if (mapped != MAP_FAILED)
        stamps = mapped;
}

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
    uint64_t stamp = ++stamps->last;
    for (size_t i = 0; i < WORDS; i++) {
        for (uint64_t word = db->written.words[i]; word; word &= word - 1) {
            _Atomic uint64_t *place = &stamps->of_tables[64 * i + (size_t)__builtin_ctzll(word)];
            for (uint64_t seen = *place; seen < stamp && !atomic_compare_exchange_weak(place, &seen, stamp);)
                continue;
        }
    }
    db->written = (struct table_set){0};
    db->has_written = false;
}

void db_begin_reading(struct ctx *c)
{
    c->db->reading = (struct db_reading){.stamp = stamps->last, .begun_at = clock_now()};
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
            if (stamps->of_tables[64 * i + (size_t)__builtin_ctzll(word)] > reading->stamp)
                return false;
    return true;
}
