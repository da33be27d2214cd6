#include "base/sheet.h"

#include <csv.h>

struct sheet_reader {
    struct ctx *c;
    json_t *rows, *row;
};

static void add_cell(void *data, size_t size, void *state)
{
    struct sheet_reader *reader = state;
    const char *cell = text_from(reader->c, data, size);

    if (size >= 3 && text_starts(cell, "=\"") && text_ends(cell, "\"")) /* how a program tells Excel that it is text */
        cell = text_from(reader->c, cell + 2, size - 3);
    j_push(reader->row, cell);
}

static void end_row(int terminator, void *state)
{
    struct sheet_reader *reader = state;

    j_push(reader->rows, reader->row);
    reader->row = j_array(reader->c);
}

/* A stray quote is forgiven within a line, but not on a line that a quoted cell runs on into: there it shows that
 * the cell has swallowed rows. */
json_t *sheet_split(struct ctx *c, const char *text, char separator, size_t *open_row)
{
    struct sheet_reader reader = {c, j_array(c), j_array(c)};
    struct csv_parser parser;
    bool is_sound = true, runs_on = false;

    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)separator);
    for (char **each = text_split(c, text, '\n'); is_sound && *each; each++) {
        const char *line = CONCAT(c, *each, "\n");
        size_t rows_before = json_array_size(reader.rows);

        csv_set_opts(&parser, CSV_REPALL_NL | (runs_on ? CSV_STRICT : 0));
        is_sound = csv_parse(&parser, line, strlen(line), add_cell, end_row, &reader) == strlen(line);
        runs_on = json_array_size(reader.rows) == rows_before;
    }
    csv_free(&parser);
    *open_row = runs_on ? json_array_size(reader.rows) + 1 : 0;
    return reader.rows;
}
