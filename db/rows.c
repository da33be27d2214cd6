/* How a statement's rows become variables, JSON, a table or structs. */
#include "db/connection.h"

#include "base/clock.h"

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
    return status == SQLITE_DONE || db_fail(c, sqlite3_sql(statement));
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
        return db_fail(c, sqlite3_sql(statement));
    return found || !(result.row || result.variables) || fail(c, E_NOT_FOUND, "There is nothing here.");
}

/* Gives each column's field. Looking on from the last one finds it at once where they are in the same order. */
static bool match_fields(struct ctx *c, sqlite3_stmt *statement, const struct db_field *fields,
                         struct db_field *matched)
{
    const struct db_field *next = fields;

    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        const struct db_field *field = text_equal(next->name, name) ? next : fields;

        while (field->name && !text_equal(field->name, name))
            field++;
        if (!field->name)
            return fail(c, E_INTERNAL, "The column %s has no field, in: %.200s", name, sqlite3_sql(statement));
        matched[i] = *field;
        next = field + 1;
    }
    return true;
}

/* Asked for as bytes, since SQLite would copy a text once more to put a NUL after it. */
static const char *copy_text(struct ctx *c, sqlite3_value *value)
{
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return NULL;
    const char *data = sqlite3_value_blob(value);
    return data ? text_mend(c, data, (size_t)sqlite3_value_bytes(value)) : "";
}

static void read_struct(struct ctx *c, sqlite3_stmt *statement, const struct db_field *matched, char *item)
{
    for (int i = 0; matched[i].name; i++) {
        sqlite3_value *value = sqlite3_column_value(statement, i);
        void *member = item + matched[i].offset;

        if (matched[i].type == FIELD_INTEGER) {
            *(int64_t *)member = sqlite3_value_int64(value);
        } else if (matched[i].type == FIELD_FLAG) {
            *(bool *)member = sqlite3_value_int64(value) != 0;
        } else {
            *(const char **)member = copy_text(c, value);
        }
    }
}

static bool fill_structs(struct ctx *c, sqlite3_stmt *statement, struct db_structs list)
{
    int status = sqlite3_step(statement);
    struct db_field *matched = NEW(c, struct db_field, (size_t)sqlite3_column_count(statement) + 1);
    size_t count = 0, room = 1;
    char *items = NEW(c, char, list.size);

    if (!match_fields(c, statement, list.fields, matched))
        return false;
    for (; status == SQLITE_ROW; status = sqlite3_step(statement), count++) {
        if (count == room) {
            room *= room < 64 ? 8 : 2;
            items = memcpy(NEW(c, char, room *list.size), items, count * list.size);
        }
        read_struct(c, statement, matched, items + count * list.size);
    }
    memcpy(list.items, (const void *)&items, sizeof items);
    *list.count = count;
    return status == SQLITE_DONE || db_fail(c, sqlite3_sql(statement));
}

bool db_read_rows(struct ctx *c, sqlite3_stmt *statement, struct db_result result)
{
    if (result.table)
        return fill_table(c, statement, result.table);
    if (result.structs.fields)
        return fill_structs(c, statement, result.structs);
    return step_all(c, statement, result);
}
