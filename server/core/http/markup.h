/* Markdown, as data for the template parts/markup: no part of the text ever becomes HTML. */
#pragma once

#include "base/json.h"

/* A list of nodes. Each has a `kind`, `text` and `children`. A link's text is its address, and a list's its first
 * number. */
json_t *markup_read(struct ctx *c, const char *text);
