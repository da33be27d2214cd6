#include "db/db.h"

#include "base/clock.h"

#include <sqlite3.h>
#include <stdatomic.h>

enum { CACHE_SLOTS = 1024, BUSY_TIMEOUT_MS = 10000 };

/* In KiB, for each file. There are some 50 connections, and the kernel caches the files for all of them. */
#define CACHE_SIZE "-400"

struct db {
    sqlite3 *handle;
    int depth; /* of open transactions */
    bool is_read_only, has_met_damage;
    void (*after_commit)(void);
    struct {
        const char *sql; /* a literal, so its address identifies it */
        sqlite3_stmt *statement;
    } cache[CACHE_SLOTS];
};

__attribute__((constructor)) static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);          /* which has all threads take one lock for each allocation */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0); /* or each connection starts with 20 pages for each file */
}

static atomic_bool is_damage_unheard;

static bool fail_sqlite(struct ctx *c, const char *sql)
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
    return fail(c, E_INTERNAL, "SQLite: %s, in: %.200s", message, sql);
}

static sqlite3_stmt *prepare(struct db *db, const char *sql)
{
    size_t slot = (uintptr_t)sql / 8 % CACHE_SLOTS;

    for (int tries = 0; tries < 8 && db->cache[slot].sql && db->cache[slot].sql != sql; tries++)
        slot = (slot + 1) % CACHE_SLOTS;
    if (db->cache[slot].sql != sql) {
        sqlite3_finalize(db->cache[slot].statement);
        int result =
            sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &db->cache[slot].statement, NULL);
        db->cache[slot].sql = result == SQLITE_OK ? sql : NULL;
    }
    return db->cache[slot].statement;
}

static int bind_value(sqlite3_stmt *statement, int index, struct db_in value)
{
    switch (value.type) {
    case DB_INTEGER:
        return sqlite3_bind_int64(statement, index, value.integer);
    case DB_REAL:
        return sqlite3_bind_double(statement, index, value.real);
    case DB_TEXT:
        return sqlite3_bind_text(statement, index, value.text, -1, SQLITE_STATIC);
    default:
        return SQLITE_RANGE;
    }
}

static bool bind_all(struct ctx *c, sqlite3_stmt *statement, const struct db_in *in)
{
    int result = SQLITE_OK;

    for (int index = 1; result == SQLITE_OK && index <= sqlite3_bind_parameter_count(statement); index++) {
        const char *name = sqlite3_bind_parameter_name(statement, index);

        result = bind_value(statement, index,
                            text_equal(name, ":now")     ? db_in_integer(clock_now())
                            : text_equal(name, ":me")    ? db_in_integer(c->actor.id)
                            : text_equal(name, ":admin") ? db_in_integer(c->actor.is_admin)
                                                         : *in++);
    }
    return (result == SQLITE_OK && in->type == DB_END)
        || fail(c, E_INTERNAL, "The values do not match: %.200s", sqlite3_sql(statement));
}

/* What a column's name says, worked out once for all rows. */
struct column {
    const char *key;
    size_t key_size;
    bool is_flag, is_time, is_json;
};

static struct column describe_column(const char *name)
{
    size_t size = strlen(name);
    bool is_json = size > 5 && !memcmp(name + size - 5, "_json", 5);
    bool is_flag = size > 3 && (!memcmp(name, "is_", 3) || !memcmp(name, "has_", 4) || !memcmp(name, "can_", 4));

    return (struct column){name, size - (is_json ? 5 : 0), is_flag, size > 3 && !memcmp(name + size - 3, "_at", 3),
                           is_json};
}

static struct column *describe_columns(struct ctx *c, sqlite3_stmt *statement)
{
    int count = sqlite3_column_count(statement);
    struct column *columns = NEW(c, struct column, (size_t)count + 1);

    for (int i = 0; i < count; i++)
        columns[i] = describe_column(sqlite3_column_name(statement, i));
    return columns;
}

/* Its text lasts until the statement's next step. */
static struct cell read_cell(struct ctx *c, sqlite3_stmt *statement, const struct column *columns, int i)
{
    sqlite3_value *value = sqlite3_column_value(statement, i); /* sound, since one thread has the connection */
    int type = sqlite3_value_type(value);

    if (columns[i].is_flag)
        return cell_flag(sqlite3_value_int64(value));
    if (type == SQLITE_NULL)
        return (struct cell){CELL_NULL};
    if (type == SQLITE_FLOAT)
        return (struct cell){CELL_REAL, .real = sqlite3_value_double(value)};
    if (type == SQLITE_INTEGER)
        return columns[i].is_time ? cell_text(clock_rfc3339(c, sqlite3_value_int64(value)))
                                  : (struct cell){CELL_INTEGER, .integer = sqlite3_value_int64(value)};
    const char *text = (const char *)sqlite3_value_text(value);
    return columns[i].is_json ? cell_of_json(j_own(c, json_loads(text, JSON_DECODE_ANY, NULL))) : cell_text(text);
}

static json_t *new_column_value(struct ctx *c, sqlite3_stmt *statement, const struct column *columns, int i)
{
    return cell_new_json(read_cell(c, statement, columns, i));
}

static void add_table_row(struct ctx *c, sqlite3_stmt *statement, const struct column *columns, struct table *table)
{
    struct cell *row = table_add_row(c, table);

    for (int i = 0; columns[i].key; i++) {
        row[i] = read_cell(c, statement, columns, i);
        if (row[i].type == CELL_TEXT)
            row[i].text = text_mend(c, row[i].text, strlen(row[i].text));
    }
}

static void name_table(struct ctx *c, sqlite3_stmt *statement, const struct column *columns, struct table *table)
{
    table->column_count = (size_t)sqlite3_column_count(statement);
    table->names = NEW(c, const char *, table->column_count);
    for (size_t i = 0; columns[i].key; i++)
        table->names[i] = text_from(c, columns[i].key, columns[i].key_size);
}

static json_t *new_row_object(struct ctx *c, sqlite3_stmt *statement, const struct column *columns)
{
    json_t *row = json_object();

    for (int i = 0; columns[i].key; i++)
        json_object_setn_new_nocheck(row, columns[i].key, columns[i].key_size,
                                     new_column_value(c, statement, columns, i));
    return row;
}

static bool fill_table(struct ctx *c, sqlite3_stmt *statement, struct table *table)
{
    int status = sqlite3_step(statement); /* first, since it may prepare the statement anew, which frees the names */
    const struct column *columns = describe_columns(c, statement);

    *table = (struct table){0};
    name_table(c, statement, columns, table);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement))
        add_table_row(c, statement, columns, table);
    return status == SQLITE_DONE || fail_sqlite(c, sqlite3_sql(statement));
}

static void read_variables(struct ctx *c, sqlite3_stmt *statement, const struct db_out *out)
{
    for (int column = 0; out->integer || out->flag || out->text; column++, out++) {
        if (out->integer) {
            *out->integer = sqlite3_column_int64(statement, column);
        } else if (out->flag) {
            *out->flag = sqlite3_column_int64(statement, column) != 0;
        } else {
            const char *text = (const char *)sqlite3_column_text(statement, column);

            *out->text = text ? text_copy(c, text) : NULL;
        }
    }
}

static bool step_all(struct ctx *c, sqlite3_stmt *statement, struct db_result result)
{
    json_t **list = result.rows ? result.rows : result.column;
    const struct column *columns = NULL;
    bool found = false;
    int status;

    if (list)
        *list = j_array(c);
    for (; (status = sqlite3_step(statement)) == SQLITE_ROW; found = true) {
        if (!found && (list || result.row))
            columns = describe_columns(c, statement);
        if (list)
            json_array_append_new(*list, result.rows ? new_row_object(c, statement, columns)
                                                     : new_column_value(c, statement, columns, 0));
        else if (result.row && !found)
            *result.row = j_own(c, new_row_object(c, statement, columns));
        else if (result.variables && !found)
            read_variables(c, statement, result.variables);
    }
    if (status != SQLITE_DONE)
        return fail_sqlite(c, sqlite3_sql(statement));
    return found || !(result.row || result.variables) || fail(c, E_NOT_FOUND, "There is nothing here.");
}

bool db_execute(struct ctx *c, const char *literal_sql, const struct db_in *in, struct db_result result)
{
    sqlite3_stmt *statement = prepare(c->db, literal_sql);

    if (!statement)
        return fail_sqlite(c, literal_sql);
    if (c->db->is_read_only && !sqlite3_stmt_readonly(statement))
        return fail(c, E_INTERNAL, "A write on a read-only connection: %.200s", literal_sql);
    bool ok = bind_all(c, statement, in)
           && (result.table ? fill_table(c, statement, result.table) : step_all(c, statement, result));
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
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

bool db_script(struct ctx *c, const char *sql)
{
    return sqlite3_exec(c->db->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sqlite(c, sql);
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
        sqlite3_finalize(db->cache[slot].statement);
    sqlite3_close(db->handle);
}

static void has_text(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int(call, text_contains_folded(or_empty((const char *)sqlite3_value_text(values[0])),
                                                  or_empty((const char *)sqlite3_value_text(values[1]))));
}

bool db_open(struct ctx *c, const char *path, bool create)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI | (create ? SQLITE_OPEN_CREATE : 0);

    c->db = NEW(c, struct db, 1);
    arena_defer(&c->arena, close_connection, c->db);
    if (sqlite3_open_v2(path, &c->db->handle, flags, NULL) != SQLITE_OK)
        return fail(c, E_UNAVAILABLE, "Cannot open the database %s: %s", path, sqlite3_errmsg(c->db->handle));
    sqlite3_busy_timeout(c->db->handle, BUSY_TIMEOUT_MS);
    sqlite3_create_function(c->db->handle, "has_text", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, has_text, NULL,
                            NULL);
    return db_script(c, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                        "PRAGMA secure_delete = FAST; PRAGMA cache_size = " CACHE_SIZE)
        || reword(c, "%s: %s", path, c->error.message);
}

bool db_attach_read_only(struct ctx *c, const char *path, const char *name)
{
    return db_run(c, "ATTACH ? AS ?", IN(text_format(c, "file:%s?mode=ro", url_encode(c, path)), name))
        && db_script(c, text_format(c, "PRAGMA %s.cache_size = " CACHE_SIZE, name))
        && sqlite3_db_release_memory(c->db->handle) == SQLITE_OK;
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
    sqlite3_stmt *statement = prepare(c->db, "ROLLBACK");

    c->db->depth--;
    sqlite3_step(statement); /* fails only if none has begun, or an error has ended it */
    sqlite3_reset(statement);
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
