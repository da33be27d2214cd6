/* Rows that take no allocation for each value, as JSON does. Templates read them as they read JSON. */
#pragma once

#include "base/json.h"

/* One value. It owns nothing: what it points to must live as long. */
struct cell {
    enum { CELL_ABSENT, CELL_NULL, CELL_FLAG, CELL_INTEGER, CELL_REAL, CELL_TEXT, CELL_JSON, CELL_TABLE } type;
    union {
        int64_t integer; /* a flag too */
        double real;
        const char *text;
        json_t *json; /* an object or an array */
        const struct table *table;
    };
};

struct table {
    size_t column_count, row_count;
    const char **names;
    struct cell **rows;
};

static inline struct cell cell_flag(bool value)
{
    return (struct cell){CELL_FLAG, .integer = value};
}

static inline struct cell cell_int(int64_t value)
{
    return (struct cell){CELL_INTEGER, .integer = value};
}

/* Null for NULL. */
static inline struct cell cell_text(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_NULL, .text = text};
}

/* Lets a reply's JSON hold a table, which templates and json_write read as a list of objects. To jansson it is null.
 * It lives as long as `c`. */
json_t *j_table(struct ctx *c, struct table table);
/* Absent for NULL. */
struct cell cell_of_json(json_t *value);
/* A new reference; NULL for an absent cell or a table. */
json_t *cell_new_json(struct cell cell);

/* These give 0 or NULL for a cell of another type. */
static inline int64_t cell_as_int(struct cell cell)
{
    return cell.type == CELL_INTEGER ? cell.integer : 0;
}

static inline const char *cell_as_text(struct cell cell)
{
    return cell.type == CELL_TEXT ? cell.text : NULL;
}

static inline json_t *cell_as_json(struct cell cell)
{
    return cell.type == CELL_JSON ? cell.json : NULL;
}

/* A text, number or flag, written out. Anything else is "". */
const char *cell_written(struct ctx *c, struct cell cell);

/* Adds a row of absent cells, and gives it. */
struct cell *table_add_row(struct ctx *c, struct table *table);
/* Adds a column of absent cells. */
void table_add_column(struct ctx *c, struct table *table, const char *name);
/* The name must be one of the table's: any other ends the program, so that a typo cannot read as 0. */
struct cell *table_cell(const struct table *table, size_t row, const char *name);

/* For rows that were made as objects. It has a column for each key that any of them has. */
struct table table_of_objects(struct ctx *c, const json_t *objects);
/* An array of objects, which leave out the absent cells. */
json_t *table_to_json(struct ctx *c, const struct table *table);
