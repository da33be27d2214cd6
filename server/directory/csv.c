#include "server/directory/csv.h"

/* Gives what follows the closing quote, or NULL. */
static const char *read_quoted(const char *at, struct buffer *cell)
{
    for (at++; *at; at++) {
        if (*at == '"' && *++at != '"')
            return at;
        buffer_add_char(cell, *at);
    }
    return NULL;
}

/* Gives what ends the cell, or NULL. */
static const char *read_cell(const char *at, char separator, struct buffer *cell)
{
    const char *start = at + strspn(at, " ");

    start += text_starts(start, "=\""); /* how a program tells Excel that a cell is text */
    if (*start == '"' && !(at = read_quoted(start, cell)))
        return NULL;
    size_t size = strcspn(at, (char[]){separator, '\n', '\0'});
    /* A stray quote has swallowed the rows up to the next one. */
    if (strchr(cell->data, '\n') && size > strspn(at, " "))
        return NULL;
    buffer_add_bytes(cell, at, size);
    return at + size;
}

json_t *csv_split(struct ctx *c, const char *text, char separator, size_t *open_row)
{
    json_t *rows = j_array(c), *row = j_array(c);
    struct buffer cell = buffer_new(c);

    *open_row = 0;
    for (const char *at = text;; at++) {
        buffer_clear(&cell);
        if (!(at = read_cell(at, separator, &cell))) {
            *open_row = json_array_size(rows) + 1;
            return rows;
        }
        j_push(row, cell.data);
        if (*at == separator)
            continue;
        j_push(rows, row);
        if (!*at)
            return rows;
        row = j_array(c);
    }
}
