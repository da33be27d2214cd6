/* CSV as in RFC 4180, which a spreadsheet cannot take for formulas. */
#pragma once

#include "base/json.h"

#define CSV_TYPE "text/csv; charset=utf-8"

/* `columns` are names, separated by commas. The header begins with the byte-order mark that Excel needs for UTF-8. */
void csv_add_header(struct buffer *out, const char *columns);
/* A line for each object, with its values of those names. Text that could start a formula gets a ' before it. */
void csv_add_rows(struct buffer *out, const char *columns, const json_t *rows);
