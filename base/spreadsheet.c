#include "base/spreadsheet.h"

#include <csv.h>
#include <stdlib.h>

/* Spreadsheets skip leading spaces, and some take the full-width signs for the plain ones. */
static bool could_be_formula(const char *text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠"};

    text += strspn(text, " \"");
    for (size_t i = 0; i < COUNT(signs); i++)
        if (text_starts(text, signs[i]))
            return true;
    return false;
}

static bool is_plain_number(const char *text)
{
    char *end;

    if (!text_only(text, DIGITS ".eE+-", SIZE_MAX))
        return false;
    (void)strtod(text, &end);
    return !*end;
}

/* A spreadsheet that splits at semicolons or tabs starts a new cell there, whatever the quotes say. */
static void add_text(struct buffer *out, const char *text)
{
    struct buffer guarded = buffer_new(out->c);

    for (const char *at = text; *at; at++) {
        if ((at == text || strchr(";\t\r\n", at[-1])) && could_be_formula(at) && !is_plain_number(text))
            buffer_add_char(&guarded, '\'');
        buffer_add_char(&guarded, *at);
    }

    size_t room = 2 * guarded.size + 2;
    char *quoted = NEW(out->c, char, room);
    buffer_add_bytes(out, quoted, csv_write(quoted, room, guarded.data, guarded.size));
}

static void add_value(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        add_text(out, json_string_value(value));
    else if (json_is_integer(value))
        buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        buffer_format(out, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? "true" : "false");
}

void spreadsheet_add_line(struct buffer *out, const json_t *cells)
{
    json_t *cell;
    size_t i;

    json_array_foreach (cells, i, cell) {
        buffer_add(out, i ? "," : "");
        add_value(out, cell);
    }
    buffer_add(out, "\r\n");
}

void spreadsheet_add_header(struct buffer *out, const char *columns)
{
    buffer_format(out, SPREADSHEET_START "%s\r\n", columns);
}

void spreadsheet_add_rows(struct buffer *out, const char *columns, const json_t *rows)
{
    char **names = text_split(out->c, columns, ',');
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        for (char **name = names; *name; name++) {
            add_value(out, json_object_get(row, *name));
            buffer_add(out, name[1] ? "," : "\r\n");
        }
    }
}
