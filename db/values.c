/* How values reach a statement: as its parameters, and through the functions that views call. */
#include "db/connection.h"

#include "base/clock.h"
#include "base/hostlist.h"

#include <ctype.h>

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Compares from the end. An underscore in the name also stands for `.` or `->`. */
static bool is_named(struct bytes source, const char *name)
{
    const char *at = source.data + source.size, *letter = name + strlen(name);

    while (at > source.data && !is_in_word(at[-1]))
        at--;
    while (letter > name && at > source.data) {
        char wanted = *--letter, found = *--at;

        if (wanted == '_' && found == '>')
            at--;
        else if (wanted != tolower((unsigned char)found) && !(wanted == '_' && found == '.'))
            return false;
    }
    return letter == name && (at == source.data || !is_in_word(at[-1]));
}

/* Looks from `first` on, and then before it: values mostly come in the order of their parameters. */
static const struct db_in *find_value(const struct db_in *values, const struct db_in *first, const char *name)
{
    for (const struct db_in *value = first; value->type != DB_END; value++)
        if (is_named(value->source, name))
            return value;
    for (const struct db_in *value = values; value < first; value++)
        if (is_named(value->source, name))
            return value;
    return NULL;
}

void db_set_values(struct ctx *c, const struct db_in *values)
{
    c->db->running.values = values;
    c->db->running.actor = c->actor;
    c->db->running.now = clock_now();
}

static int bind_value(sqlite3_stmt *statement, int index, const struct db_in *value)
{
    switch (value ? value->type : DB_END) {
    case DB_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case DB_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case DB_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    default:
        return SQLITE_RANGE;
    }
}

bool db_bind(struct ctx *c, sqlite3_stmt *statement)
{
    const struct db_in *values = c->db->running.values, *next = values;
    int result = SQLITE_OK, unnamed = 0;

    for (int index = 1; result == SQLITE_OK && index <= sqlite3_bind_parameter_count(statement); index++) {
        const char *name = sqlite3_bind_parameter_name(statement, index);

        if (!name) {
            bool is_alone = !unnamed++ && values[0].type != DB_END && values[1].type == DB_END;

            result = bind_value(statement, index, is_alone ? values : NULL);
        } else if (text_equal(name, ":now")) {
            result = sqlite3_bind_int64(statement, index, c->db->running.now);
        } else if (text_equal(name, ":me")) {
            result = sqlite3_bind_int64(statement, index, c->actor.id);
        } else if (text_equal(name, ":admin")) {
            result = sqlite3_bind_int64(statement, index, c->actor.is_admin);
        } else {
            const struct db_in *value = find_value(values, next, name + 1);

            result = bind_value(statement, index, value);
            next = value ? value + 1 : next;
        }
    }
    return result == SQLITE_OK || fail(c, E_INTERNAL, "The values do not match: %.200s", sqlite3_sql(statement));
}

static const struct db *connection_of(sqlite3_context *call)
{
    return sqlite3_user_data(call);
}

static void now(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int64(call, connection_of(call)->running.now);
}

static void actor_id(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int64(call, connection_of(call)->running.actor.id);
}

static void actor_is_admin(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int(call, connection_of(call)->running.actor.is_admin);
}

static void argument(sqlite3_context *call, int count, sqlite3_value **values)
{
    const struct db_in *all = connection_of(call)->running.values;
    const struct db_in *value = find_value(all, all, or_empty((const char *)sqlite3_value_text(values[0])));

    if (!value)
        sqlite3_result_error(call, "a view's argument has no value", -1);
    else if (value->type == DB_INTEGER)
        sqlite3_result_int64(call, value->integer);
    else if (value->type == DB_REAL)
        sqlite3_result_double(call, value->real);
    else
        sqlite3_result_text(call, value->text, -1, SQLITE_STATIC);
}

static void digest_of_values_but(sqlite3_context *call, int count, sqlite3_value **values)
{
    const char *left_out = or_empty((const char *)sqlite3_value_text(values[0]));
    uint64_t digest = 0, real;

    for (const struct db_in *value = connection_of(call)->running.values; value->type != DB_END; value++) {
        memcpy(&real, &value->real, sizeof real);
        if (!is_named(value->source, left_out))
            digest = (digest ^ digest >> 29 ^ (value->text ? text_hash(value->text) : (uint64_t)value->integer + real))
                       * UINT64_C(0x9E3779B97F4A7C15)
                   + 1;
    }
    sqlite3_result_int64(call, (int64_t)digest);
}

static void has_text(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int(call, text_contains_folded(or_empty((const char *)sqlite3_value_text(values[0])),
                                                  or_empty((const char *)sqlite3_value_text(values[1]))));
}

static void has_host(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int(call, hostlist_has(or_empty((const char *)sqlite3_value_text(values[0])),
                                          or_empty((const char *)sqlite3_value_text(values[1]))));
}

/* Each is constant within a statement, so SQLite may call it once. None may be used in an index. */
void db_add_functions(struct db *db)
{
    static const struct {
        const char *name;
        int argument_count;
        void (*run)(sqlite3_context *call, int count, sqlite3_value **values);
    } functions[] = {
        {"now", 0, now},
        {"actor_id", 0, actor_id},
        {"actor_is_admin", 0, actor_is_admin},
        {"argument", 1, argument},
        {"has_text", 2, has_text},
        {"has_host", 2, has_host},
        {"digest_of_values_but", 1, digest_of_values_but},
    };

    for (size_t i = 0; i < COUNT(functions); i++)
        sqlite3_create_function(db->handle, functions[i].name, functions[i].argument_count,
                                SQLITE_UTF8 | SQLITE_DETERMINISTIC, db, functions[i].run, NULL, NULL);
}
