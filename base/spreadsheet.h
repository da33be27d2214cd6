/* CSV as in RFC 4180, which a spreadsheet cannot take for formulas. */
#pragma once

#include "base/json.h"

#define SPREADSHEET_TYPE "text/csv; charset=utf-8"
/* What a file must begin with for Excel to read it as UTF-8. */
#define SPREADSHEET_START "\xEF\xBB\xBF"

/* A line of strings, numbers, booleans and nulls. Text that could start a formula gets a ' before it, unless it is a
 * plain number. */
void spreadsheet_add_line(struct buffer *out, const json_t *cells);
/* `columns` are names, with commas between them. The first begins the file, and the second adds a line for each object.
 */
void spreadsheet_add_header(struct buffer *out, const char *columns);
void spreadsheet_add_rows(struct buffer *out, const char *columns, const json_t *rows);
