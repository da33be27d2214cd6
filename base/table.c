#include "base/table.h"

#include <stdlib.h>

enum { FIRST_ROWS = 64 };

struct cell cell_of_json(json_t *value)
{
    if (!value)
        return (struct cell){CELL_ABSENT};
    switch (json_typeof(value)) {
    case JSON_NULL:
        return (struct cell){CELL_NULL};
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
        return text_format(c, "%.15g", cell.real);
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

size_t table_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (text_equal(table->names[i], name))
            return i;
    abort();
}

void table_fill_row(const struct table *table, struct cell *row, const json_t *object)
{
    for (size_t i = 0; i < table->column_count; i++)
        row[i] = cell_of_json(json_object_get(object, table->names[i]));
}
