/* Delimited text, as spreadsheets write it. */
#pragma once

#include "base/json.h"

/* Splits text with Unix line ends into rows, each a list of cells. A cell in double quotes may hold the separator,
 * line ends and doubled quotes. If such a cell never closes, or spans lines and has text after its end, `*open_row` is
 * its row, from 1, and the list stops before it; else it is 0. */
json_t *sheet_split(struct ctx *c, const char *text, char separator, size_t *open_row);
