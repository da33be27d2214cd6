/* A spreadsheet of people's names and email addresses. docs/importing.md says what it may look like. */
#pragma once

#include "base/json.h"

enum { ROSTER_MAX_BYTES = 8 << 20 };

/* Gives an object with a member for each username: its `row`, `full_name` and `email`, of which the last two may be "".
 * What is ambiguous or wrong is E_INVALID, with a line for each row at fault. Touches nothing but its arguments. */
MUST_USE bool roster_parse(struct ctx *c, struct bytes file, json_t **people);

/* Trims a name, and makes each run of white space in it one space. */
char *roster_tidy(struct ctx *c, const char *text);
