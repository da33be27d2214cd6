/* Writes replies as JSON. jansson cannot write a table, and takes five times as long over its own values. */
#pragma once

#include "base/table.h"

void json_write(struct buffer *out, json_t *value);
/* An object of `items`, whose rows leave out absent cells and the column `cursor`, and then the members of `rest`. */
void json_write_list(struct buffer *out, const struct table *items, json_t *rest);
