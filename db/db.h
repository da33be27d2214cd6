/* SQLite. A statement is a string literal, and its values are bound by their names and C types:
 *
 *     db_one(c, "SELECT email FROM person WHERE id = :id AND state = :state", IN(person->id, state), OUT(&email))
 *
 * A value is named by the end of its expression: `person->id` is `:id` or `:person_id`, and `j_text(row, "name")` is
 * `:name`. NAMED(limit, 2 * size) names any other. A statement with one value may write `?`. The build checks that
 * names and values agree. These bind themselves: `:now` (the clock), `:me` (the actor's id) and `:admin` (whether the
 * actor is an admin).
 *
 * A view cannot have parameters, so it calls now(), actor_id(), actor_is_admin(), and argument('limit') for a value of
 * the statement that reads it.
 *
 * When rows become JSON or a table, a column's name gives its type: `*_at` is a time, `is_*`, `has_*` and `can_*` are
 * booleans, and `*_json` is parsed and loses its suffix.
 *
 * `has_text(text, part)` is the search that ignores case, in any alphabet. `has_host(hostlist, name)` is hostlist_has.
 * `digest_of_values_but('name')` is a hash of the statement's other values.
 *
 * In a RETURNING clause, SQLite 3.40 can get `IS NULL` wrong. Use typeof there. */
#pragma once

#include "base/embedded.h"
#include "base/table.h"

#include <stddef.h>

struct db_in {
    enum { DB_END, DB_INTEGER, DB_REAL, DB_TEXT } type;
    int64_t integer;
    double real;
    const char *text;    /* NULL is SQL's NULL */
    struct bytes source; /* the expression, as it is written */
};

/* SQL's NULL reads as NULL, 0 or false. */
struct db_out {
    int64_t *integer;
    bool *flag;
    const char **text;
};

static inline struct db_in db_in_integer(int64_t value, const char *source, size_t size)
{
    return (struct db_in){DB_INTEGER, .integer = value, .source = {source, size}};
}

static inline struct db_in db_in_real(double value, const char *source, size_t size)
{
    return (struct db_in){DB_REAL, .real = value, .source = {source, size}};
}

static inline struct db_in db_in_text(const char *value, const char *source, size_t size)
{
    return (struct db_in){DB_TEXT, .text = value, .source = {source, size}};
}

/* A member of a struct that takes the column of its name. The list of them ends with {0}. */
struct db_field {
    const char *name;
    size_t offset;
    enum { FIELD_INTEGER, FIELD_FLAG, FIELD_TEXT } type;
};

/* clang-format off */
#define FIELD(type, member) {#member, offsetof(type, member), \
    _Generic((type){0}.member, int64_t: FIELD_INTEGER, bool: FIELD_FLAG, const char *: FIELD_TEXT)}
#define NAMED(name, value) __builtin_choose_expr(1, (value), #name)
#define DB_IN(value) _Generic((value), char *: db_in_text, const char *: db_in_text, double: db_in_real, \
    default: db_in_integer)(value, #value, sizeof #value - 1)
#define DB_OUT(target) { \
    _Generic((target), int64_t *: (target), bool *: NULL, const char **: NULL), \
    _Generic((target), bool *: (target), default: NULL), \
    _Generic((target), const char **: (target), default: NULL)}

/* Applies a macro to each of up to 53 arguments. */
#define DB_EACH(f, ...) __VA_OPT__(DB_SCAN9(DB_SCAN27(DB_STEP(f, __VA_ARGS__))))
#define DB_STEP(f, first, ...) f(first), __VA_OPT__(DB_AGAIN DB_PARENTHESES (f, __VA_ARGS__))
#define DB_AGAIN() DB_STEP
#define DB_PARENTHESES ()
#define DB_SCAN27(...) DB_SCAN9(DB_SCAN9(DB_SCAN9(__VA_ARGS__)))
#define DB_SCAN9(...) DB_SCAN3(DB_SCAN3(DB_SCAN3(__VA_ARGS__)))
#define DB_SCAN3(...) DB_SCAN(DB_SCAN(DB_SCAN(__VA_ARGS__)))
#define DB_SCAN(...) __VA_ARGS__

#define IN(...) ((const struct db_in[]){DB_EACH(DB_IN, __VA_ARGS__) {0}})
#define OUT(...) ((const struct db_out[]){DB_EACH(DB_OUT, __VA_ARGS__) {0}})
/* clang-format on */

/* Runs a statement for its effect. A broken UNIQUE constraint is E_CONFLICT. */
#define db_run(c, sql, in) db_execute(c, "" sql, in, (struct db_result){0})
/* The first row, into variables. No row is E_NOT_FOUND. */
#define db_one(c, sql, in, out) db_execute(c, "" sql, in, (struct db_result){.variables = (out)})
/* The first row, as an object. No row is E_NOT_FOUND. */
#define db_row(c, sql, in, object) db_execute(c, "" sql, in, (struct db_result){.row = (object)})
/* Every row, as an array of objects. */
#define db_rows(c, sql, in, array) db_execute(c, "" sql, in, (struct db_result){.rows = (array)})
/* Every row, as a table for reply_list. */
#define db_table(c, sql, in, rows) db_execute(c, "" sql, in, (struct db_result){.table = (rows)})
/* The first column of every row, as an array. */
#define db_column(c, sql, in, array) db_execute(c, "" sql, in, (struct db_result){.column = (array)})

/* Every row, as the ITEMS of a list of structs. A column that has no field is an error. NULL reads as NULL, 0 or false.
 */
#define db_structs(c, sql, in, fields, list)                                                                           \
    db_execute(c, "" sql, in,                                                                                          \
               (struct db_result){.structs = {fields, sizeof *(list)->items, (void *)&(list)->items, &(list)->count}})

struct db_structs {
    const struct db_field *fields;
    size_t size;
    void *items; /* the address of the pointer to them */
    size_t *count;
};

struct db_result {
    const struct db_out *variables;
    json_t **row, **rows, **column;
    struct table *table;
    struct db_structs structs;
    bool is_quiet; /* see changes.h */
};
MUST_USE bool db_execute(struct ctx *c, const char *literal_sql, const struct db_in *in, struct db_result result);

/* Rewords an E_NOT_FOUND and leaves other errors alone: `db_one(...) || not_found(c, "There is no such key.")`. */
bool not_found(struct ctx *c, const char *message);
/* Turns an E_NOT_FOUND into an E_INVALID of this input, which named the thing. False. */
bool invalid_if_not_found(struct ctx *c, const char *field);

/* `tx_begin(c) && tx_end(c, work(c))` commits if the work succeeds and undoes it if not. They nest. */
MUST_USE bool tx_begin(struct ctx *c);
MUST_USE bool tx_finish(struct ctx *c, bool ok);
MUST_USE static inline bool tx_end(struct ctx *c, bool ok)
{
    return tx_finish(c, ok) && ok; /* spelt out for static analysis */
}
bool tx_is_open(const struct ctx *c);
/* Calls `action` once the open transaction commits, or at once if none is open. The last one set wins. */
void tx_after_commit(struct ctx *c, void (*action)(void));

/* Sets c->db to a connection that closes with the context. One thread may use it at a time. */
MUST_USE bool db_open(struct ctx *c, const char *path, bool create);
/* Makes another file's tables readable as `name.table`. */
MUST_USE bool db_attach_read_only(struct ctx *c, const char *path, const char *name);
/* The same once a statement names it, or a script runs. Most threads never do, and its schema takes 250 KB. */
void db_attach_later(struct ctx *c, const char *path, const char *name);
/* Lets statements use the views in db_views and in each views.sql among `files`. One is made when it is first needed,
 * or again after a rollback has undone that. */
void db_declare_views(struct ctx *c, const struct embedded_file *files);
/* Makes them all now instead, for scripts. */
MUST_USE bool db_make_views(struct ctx *c, const struct embedded_file *files);
/* For a connection that reads much at a time. */
MUST_USE bool db_enlarge_cache(struct ctx *c);
/* For one that is busy all day. The others empty their caches after each statement or transaction. */
void db_keep_pages(struct ctx *c);
/* While set, a statement that would write is an internal error. */
void db_set_read_only(struct ctx *c, bool read_only);
/* Between these, all reads see one state of each file, and lock it only once. It counts as an open transaction, but
 * nothing may be written in it. End it even if it failed to begin. */
MUST_USE bool db_begin_snapshot(struct ctx *c);
void db_end_snapshot(struct ctx *c);
/* Runs SQL with no values and any number of statements. */
MUST_USE bool db_script(struct ctx *c, const char *sql);

/* The same, and adds the first column of each row that they return to `texts`. */
MUST_USE bool db_script_column(struct ctx *c, const char *sql, json_t *texts);
/* Whether the last statement changed a row. */
MUST_USE bool db_has_changed(struct ctx *c, bool *has_changed);

/* Applies the scripts (named NNNN_what.sql) that this database has not had, each in a transaction. With `copy_first`
 * an existing database is first saved as PATH.before-NNNN. A database newer than the scripts is refused. */
MUST_USE bool db_migrate(struct ctx *c, const char *path, const struct embedded_file *scripts, bool copy_first);
/* Whether db_migrate would find nothing to apply. */
MUST_USE bool db_is_current(struct ctx *c, const struct embedded_file *scripts, bool *is_current);

/* Whether any connection has met a damaged file since this was last asked. */
bool db_has_met_damage(void);
/* Reads a whole file. `damage` becomes what is wrong with it, or NULL. */
MUST_USE bool db_find_damage(struct ctx *c, const char *path, const char **damage);

extern const struct embedded_file db_migrations[], db_mirror_migrations[];
/* One file: the views through which others read this layer's tables. */
extern const struct embedded_file db_views[];
