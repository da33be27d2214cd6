#include "db/connection.h"

#include <stdatomic.h>

enum { BUSY_TIMEOUT_MS = 10000 };

/* For each file. There are some 75 connections, and the kernel caches the files for all of them. */
enum { SMALL_CACHE_KIB = 64, LARGE_CACHE_KIB = 400 };

__attribute__((constructor)) static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);          /* which has all threads take one lock for each allocation */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0); /* or each connection starts with 20 pages for each file */
}

static atomic_bool is_damage_unheard;

bool db_fail(struct ctx *c, const char *sql)
{
    int code = sqlite3_extended_errcode(c->db->handle);
    const char *message = sqlite3_errmsg(c->db->handle);

    if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY)
        return fail(c, E_CONFLICT, "That exists already.");
    if ((code & 0xFF) == SQLITE_CORRUPT || (code & 0xFF) == SQLITE_NOTADB) {
        c->db->has_met_damage = true;
        is_damage_unheard = true;
        return fail(c, E_UNAVAILABLE, "One of the portal's databases is damaged (%s).", message);
    }
    if ((code & 0xFF) == SQLITE_FULL || (code & 0xFF) == SQLITE_BUSY || (code & 0xFF) == SQLITE_IOERR)
        return fail(c, E_UNAVAILABLE, "The portal's database cannot be used just now (%s).", message);
    c->db->lacks_file = c->db->later_path && strstr(message, c->db->later_name);
    c->db->missing_view = db_view_called_for(c, message);
    return fail(c, E_INTERNAL, "SQLite: %s, in: %.200s", message, sql);
}

/* Its statement is NULL if the SQL does not compile. */
static const struct prepared *prepare(struct db *db, const char *sql)
{
    size_t slot = (uintptr_t)sql / 8 % CACHE_SLOTS;

    for (int tries = 0; tries < 8 && db->cache[slot] && db->cache[slot]->sql != sql; tries++)
        slot = (slot + 1) % CACHE_SLOTS;
    if (!db->cache[slot])
        db->cache[slot] = NEW(&db->memory, struct prepared, 1);

    struct prepared *prepared = db->cache[slot];
    if (prepared->sql != sql || !prepared->statement) {
        sqlite3_finalize(prepared->statement);
        db->compiled = (struct tables_used){0};
        sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared->statement, NULL);
        prepared->sql = sql;
        prepared->tables = db->compiled;
    }
    return prepared;
}

/* Most connections rest for most of the time, and another's write would empty their caches anyway. */
static void drop_pages(struct db *db)
{
    if (!db->keeps_pages && !db->depth)
        sqlite3_db_release_memory(db->handle);
}

static bool try_statement(struct ctx *c, const char *literal_sql, const struct db_in *in, struct db_result result)
{
    const struct prepared *prepared = prepare(c->db, literal_sql);
    sqlite3_stmt *statement = prepared->statement;

    if (!statement)
        return db_fail(c, literal_sql);
    if (c->db->is_read_only && !sqlite3_stmt_readonly(statement))
        return fail(c, E_INTERNAL, "A write on a read-only connection: %.200s", literal_sql);
    db_set_values(c, in);
    bool ok = db_bind(c, statement) && db_read_rows(c, statement, result);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    db_note_statement(c->db, &prepared->tables, result.is_quiet);
    drop_pages(c->db);
    return ok;
}

static bool attach_now(struct ctx *c)
{
    const char *path = c->db->later_path;

    c->db->later_path = NULL;
    if (!path || db_attach_read_only(c, path, c->db->later_name))
        return true;
    c->db->later_path = path;
    return false;
}

bool db_execute(struct ctx *c, const char *literal_sql, const struct db_in *in, struct db_result result)
{
    struct error earlier = c->error; /* a statement may be what records an error */

    do {
        c->error = earlier;
        c->db->missing_view = NULL;
        c->db->lacks_file = false;
        if (try_statement(c, literal_sql, in, result))
            return true;
    } while (c->db->lacks_file ? recover(c).code && attach_now(c) : db_make_missing_view(c));
    return false;
}

bool not_found(struct ctx *c, const char *message)
{
    return c->error.code == E_NOT_FOUND && reword(c, "%s", message);
}

bool invalid_if_not_found(struct ctx *c, const char *field)
{
    if (c->error.code == E_NOT_FOUND)
        c->error = (struct error){E_INVALID, field, c->error.message};
    return false;
}

static int add_first_column(void *texts, int count, char **values, char **names)
{
    if (texts && values[0])
        j_push((json_t *)texts, values[0]);
    return SQLITE_OK;
}

bool db_script_column(struct ctx *c, const char *sql, json_t *texts)
{
    static const struct db_in none;

    if (!attach_now(c))
        return false;
    db_set_values(c, &none);
    c->db->compiled = (struct tables_used){0};
    bool ok = sqlite3_exec(c->db->handle, sql, add_first_column, texts, NULL) == SQLITE_OK || db_fail(c, sql);
    db_note_statement(c->db, &c->db->compiled, false);
    drop_pages(c->db);
    return ok;
}

bool db_script(struct ctx *c, const char *sql)
{
    return db_script_column(c, sql, NULL);
}

bool db_has_changed(struct ctx *c, bool *has_changed)
{
    return db_one(c, "SELECT changes()", IN(), OUT(has_changed));
}

bool tx_begin(struct ctx *c)
{
    if (!(c->db->depth ? db_run(c, "SAVEPOINT nested", IN()) : db_run(c, "BEGIN IMMEDIATE", IN())))
        return false;
    c->db->depth++;
    return true;
}

bool tx_finish(struct ctx *c, bool ok)
{
    struct db *db = c->db;
    bool is_nested = --db->depth > 0;

    ok = ok && (is_nested ? db_run(c, "RELEASE nested", IN()) : db_run(c, "COMMIT", IN()));
    if (!ok)
        sqlite3_exec(db->handle, is_nested ? "ROLLBACK TO nested; RELEASE nested" : "ROLLBACK", NULL, NULL, NULL);
    if (!is_nested && db->after_commit) {
        if (ok)
            db->after_commit();
        db->after_commit = NULL;
    }
    return ok;
}

bool tx_is_open(const struct ctx *c)
{
    return c->db && c->db->depth > 0;
}

void tx_after_commit(struct ctx *c, void (*action)(void))
{
    if (tx_is_open(c))
        c->db->after_commit = action;
    else
        action();
}

static void close_connection(void *connection)
{
    struct db *db = connection;

    for (size_t slot = 0; slot < CACHE_SLOTS; slot++)
        if (db->cache[slot])
            sqlite3_finalize(db->cache[slot]->statement);
    sqlite3_close(db->handle);
    ctx_close(&db->memory);
}

static bool size_cache(struct ctx *c, const char *name)
{
    return db_script(c, text_format(c, "PRAGMA %s.cache_size = -%d", name, c->db->cache_kib));
}

bool db_enlarge_cache(struct ctx *c)
{
    c->db->cache_kib = LARGE_CACHE_KIB;
    return size_cache(c, "main") && (!c->db->later_name || size_cache(c, c->db->later_name));
}

void db_keep_pages(struct ctx *c)
{
    c->db->keeps_pages = true;
}

bool db_open(struct ctx *c, const char *path, bool create)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI | (create ? SQLITE_OPEN_CREATE : 0);

    c->db = NEW(c, struct db, 1);
    arena_defer(&c->arena, close_connection, c->db);
    if (sqlite3_open_v2(path, &c->db->handle, flags, NULL) != SQLITE_OK)
        return fail(c, E_UNAVAILABLE, "Cannot open the database %s: %s", path, sqlite3_errmsg(c->db->handle));
    sqlite3_busy_timeout(c->db->handle, BUSY_TIMEOUT_MS);
    db_add_functions(c->db);
    db_follow_changes(c->db);
    c->db->cache_kib = SMALL_CACHE_KIB;
    return (db_script(c, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                         "PRAGMA secure_delete = FAST")
            && size_cache(c, "main"))
        || reword(c, "%s: %s", path, c->error.message);
}

bool db_attach_read_only(struct ctx *c, const char *path, const char *name)
{
    return db_run(c, "ATTACH :url_encode AS :name",
                  IN(NAMED(url_encode, text_format(c, "file:%s?mode=ro", url_encode(c, path))), name))
        && size_cache(c, name);
}

void db_attach_later(struct ctx *c, const char *path, const char *name)
{
    c->db->later_path = path;
    c->db->later_name = name;
}

void db_set_read_only(struct ctx *c, bool read_only)
{
    c->db->is_read_only = read_only;
}

bool db_begin_snapshot(struct ctx *c)
{
    c->db->depth++;
    return db_run(c, "BEGIN DEFERRED", IN());
}

void db_end_snapshot(struct ctx *c)
{
    sqlite3_stmt *statement = prepare(c->db, "COMMIT")->statement; /* which keeps the views that were made meanwhile */

    c->db->depth--;
    sqlite3_step(statement); /* fails only if none has begun, or an error has ended it */
    sqlite3_reset(statement);
    if (!sqlite3_get_autocommit(c->db->handle))
        sqlite3_exec(c->db->handle, "ROLLBACK", NULL, NULL, NULL);
}

bool db_has_met_damage(void)
{
    return atomic_exchange(&is_damage_unheard, false);
}

bool db_find_damage(struct ctx *c, const char *path, const char **damage)
{
    struct ctx step = ctx_child(c);
    const char *verdict = NULL;
    bool ok = db_open(&step, path, false) && db_one(&step, "PRAGMA quick_check(1)", IN(), OUT(&verdict));

    if (!ok && step.db->has_met_damage) {
        verdict = recover(&step).message;
        ok = true;
    }
    *damage = ok && !text_equal(verdict, "ok") ? text_copy(c, verdict) : NULL;
    return ctx_return(c, &step, ok);
}
