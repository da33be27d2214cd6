#include "server/features/usage/spreadsheet.h"

#include <csv.h>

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

/* A spreadsheet that splits at semicolons or tabs starts a new cell there, whatever the quotes say. */
static void add_text(struct buffer *out, const char *text)
{
    struct buffer guarded = buffer_new(out->c);

    for (const char *at = text; *at; at++) {
        if ((at == text || strchr(";\t\r\n", at[-1])) && could_be_formula(at))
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
    else if (json_is_number(value))
        buffer_format(out, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? "true" : "false");
}

void csv_add_header(struct buffer *out, const char *columns)
{
    buffer_format(out, "\xEF\xBB\xBF%s\r\n", columns);
}

void csv_add_rows(struct buffer *out, const char *columns, const json_t *rows)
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
