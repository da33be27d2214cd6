/* The columns of a sweep's table, and its order. A column's key is index, state, run_seconds, values.NAME or
 * results.NAME. */
#pragma once

#include "server/features/sweeps/tasks.h"

#define VALUE_KEY "values."
#define RESULT_KEY "results."

/* The names of the numbers that these tasks have, as they first come. `has_more` says that there are too many. */
json_t *columns_of_results(struct ctx *c, struct sweep_tasks tasks, bool *has_more);
/* A bare name is a variable's, or else one of the fixed columns, or else a number's. */
const char *column_key(struct ctx *c, const struct sweep *sweep, const char *name);
/* Numbers, and values that read as numbers, come before other text. NaN and what is missing are last either way. Fails
 * on the field "sort" if there is no such column. */
MUST_USE bool tasks_sort(struct ctx *c, struct sweep_tasks tasks, const char *key, bool is_descending);
