#include "base/json_write.h"

#include <math.h>

static void add_literal(struct buffer *out, const char *text)
{
    buffer_add_bytes(out, text, strlen(text));
}

/* Whatever is not plain ASCII is left to jansson. */
static void write_text(struct buffer *out, const char *text)
{
    size_t size = 0;

    while ((signed char)text[size] >= ' ' && text[size] != '"' && text[size] != '\\')
        size++;
    if (text[size]) {
        buffer_add(out, j_dump(out->c, j_own(out->c, j_new_text(text))));
        return;
    }
    add_literal(out, "\"");
    buffer_add_bytes(out, text, size);
    add_literal(out, "\"");
}

static void write_real(struct buffer *out, double value)
{
    const char *text = isfinite(value) ? text_of_real(out->c, value) : "null";

    buffer_add(out, text);
    if (!strpbrk(text, ".en"))
        add_literal(out, ".0");
}

static void write_members(struct buffer *out, json_t *object, bool is_first)
{
    for (void *member = json_object_iter(object); member;
         member = json_object_iter_next(object, member), is_first = false) {
        if (!is_first)
            add_literal(out, ",");
        write_text(out, json_object_iter_key(member));
        add_literal(out, ":");
        json_write(out, json_object_iter_value(member));
    }
}

static void write_rows(struct buffer *out, const struct table *items);

static void write_cell(struct buffer *out, struct cell cell)
{
    if (cell.type == CELL_TEXT) {
        write_text(out, cell.text);
    } else if (cell.type == CELL_INTEGER) {
        buffer_add_int(out, cell.integer);
    } else if (cell.type == CELL_REAL) {
        write_real(out, cell.real);
    } else if (cell.type == CELL_FLAG) {
        add_literal(out, cell.integer ? "true" : "false");
    } else if (cell.type == CELL_TABLE) {
        write_rows(out, cell.table);
    } else if (cell.type != CELL_JSON) {
        add_literal(out, "null");
    } else if (json_is_object(cell.json)) {
        add_literal(out, "{");
        write_members(out, cell.json, true);
        add_literal(out, "}");
    } else {
        add_literal(out, "[");
        for (size_t i = 0; i < json_array_size(cell.json); i++) {
            add_literal(out, i ? "," : "");
            json_write(out, json_array_get(cell.json, i));
        }
        add_literal(out, "]");
    }
}

void json_write(struct buffer *out, json_t *value)
{
    if (json_is_string(value) && strlen(json_string_value(value)) != json_string_length(value))
        buffer_add(out, j_dump(out->c, value)); /* it holds a NUL */
    else
        write_cell(out, cell_of_json(value));
}

static void write_rows(struct buffer *out, const struct table *items)
{
    struct bytes *keys = NEW(out->c, struct bytes, items->column_count + 1);

    for (size_t i = 0; i < items->column_count; i++) {
        struct buffer key = buffer_new(out->c);
        add_literal(&key, ",");
        write_text(&key, items->names[i]);
        add_literal(&key, ":");
        keys[i] = text_equal(items->names[i], "cursor") ? bytes_of("") : buffer_bytes(&key);
    }
    add_literal(out, "[");
    for (size_t row = 0; row < items->row_count; row++) {
        size_t skipped = 1; /* the first member's comma */
        add_literal(out, row ? ",{" : "{");
        for (size_t i = 0; i < items->column_count; i++) {
            if (keys[i].size && items->rows[row][i].type != CELL_ABSENT) {
                buffer_add_bytes(out, keys[i].data + skipped, keys[i].size - skipped);
                write_cell(out, items->rows[row][i]);
                skipped = 0;
            }
        }
        add_literal(out, "}");
    }
    add_literal(out, "]");
}

void json_write_list(struct buffer *out, const struct table *items, json_t *rest)
{
    add_literal(out, "{\"items\":");
    write_rows(out, items);
    write_members(out, rest, false);
    add_literal(out, "}");
}
