#include "base/table.h"

#include <stdlib.h>

enum { FIRST_ROWS = 8 };

/* jansson has one null of its own, and neither counts nor frees a value whose count is -1. */
struct held_table {
    json_t json;
    struct table table;
};

json_t *j_table(struct ctx *c, struct table table)
{
    struct held_table *held = NEW(c, struct held_table, 1);

    held->json = (json_t){JSON_NULL, (size_t)-1};
    held->table = table;
    return &held->json;
}

struct cell cell_of_json(json_t *value)
{
    if (!value)
        return (struct cell){CELL_ABSENT};
    switch (json_typeof(value)) {
    case JSON_NULL:
        return value == json_null() ? (struct cell){CELL_NULL}
                                    : (struct cell){CELL_TABLE, .table = &((struct held_table *)value)->table};
    case JSON_TRUE:
    case JSON_FALSE:
        return cell_flag(json_is_true(value));
    case JSON_INTEGER:
        return (struct cell){CELL_INTEGER, .integer = json_integer_value(value)};
    case JSON_REAL:
        return (struct cell){CELL_REAL, .real = json_real_value(value)};
    case JSON_STRING:
        return cell_text(json_string_value(value));
    default:
        return (struct cell){CELL_JSON, .json = value};
    }
}

json_t *cell_new_json(struct cell cell)
{
    switch (cell.type) {
    case CELL_NULL:
        return json_null();
    case CELL_FLAG:
        return json_boolean(cell.integer);
    case CELL_INTEGER:
        return json_integer(cell.integer);
    case CELL_REAL:
        return json_real(cell.real);
    case CELL_TEXT:
        return j_new_text(cell.text);
    default:
        return json_incref(cell_as_json(cell));
    }
}

const char *cell_written(struct ctx *c, struct cell cell)
{
    switch (cell.type) {
    case CELL_TEXT:
        return cell.text;
    case CELL_INTEGER:
        return text_of_int(c, cell.integer);
    case CELL_REAL:
        return text_of_real(c, cell.real);
    case CELL_FLAG:
        return cell.integer ? "true" : "false";
    default:
        return "";
    }
}

struct cell *table_add_row(struct ctx *c, struct table *table)
{
    size_t count = table->row_count;

    /* The room doubles each time that it is full, which is at a power of two. */
    if (!count)
        table->rows = NEW(c, struct cell *, FIRST_ROWS);
    else if (count >= FIRST_ROWS && !(count & (count - 1)))
        table->rows = memcpy(NEW(c, struct cell *, 2 * count), table->rows, count * sizeof(struct cell *));
    return table->rows[table->row_count++] = NEW(c, struct cell, table->column_count);
}

void table_add_column(struct ctx *c, struct table *table, const char *name)
{
    size_t count = table->column_count++;
    const char **names = NEW(c, const char *, count + 1);

    for (size_t i = 0; i < count; i++)
        names[i] = table->names[i];
    names[count] = name;
    table->names = names;
    for (size_t i = 0; i < table->row_count; i++)
        table->rows[i] = memcpy(NEW(c, struct cell, count + 1), table->rows[i], count * sizeof(struct cell));
}

/* The number of columns if there is none of that name. */
static size_t find_column(const struct table *table, const char *name)
{
    size_t i = 0;

    while (i < table->column_count && !text_equal(table->names[i], name))
        i++;
    return i;
}

struct cell *table_cell(const struct table *table, size_t row, const char *name)
{
    size_t column = find_column(table, name);

    if (column == table->column_count)
        abort();
    return &table->rows[row][column];
}

struct table table_of_objects(struct ctx *c, const json_t *objects)
{
    struct table table = {0};
    json_t *object, *value;
    const char *key;
    size_t i;

    json_array_foreach (objects, i, object)
        json_object_foreach (object, key, value)
            if (find_column(&table, key) == table.column_count)
                table_add_column(c, &table, key);
    json_array_foreach (objects, i, object) {
        struct cell *row = table_add_row(c, &table);

        for (size_t column = 0; column < table.column_count; column++)
            row[column] = cell_of_json(json_object_get(object, table.names[column]));
    }
    return table;
}

json_t *table_to_json(struct ctx *c, const struct table *table)
{
    json_t *objects = j_array(c);

    for (size_t i = 0; i < table->row_count; i++) {
        json_t *object = json_object();

        for (size_t column = 0; column < table->column_count; column++)
            if (table->rows[i][column].type != CELL_ABSENT)
                json_object_set_new_nocheck(object, table->names[column], cell_new_json(table->rows[i][column]));
        json_array_append_new(objects, object);
    }
    return objects;
}
