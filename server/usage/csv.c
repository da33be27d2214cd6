#include "server/usage/csv.h"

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
    buffer_add_char(out, '"');
    for (const char *at = text; *at; at++) {
        if ((at == text || strchr(";\t\r\n", at[-1])) && could_be_formula(at))
            buffer_add_char(out, '\'');
        if (*at == '"')
            buffer_add_char(out, '"');
        buffer_add_char(out, *at);
    }
    buffer_add_char(out, '"');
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
