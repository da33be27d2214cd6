/* A grid is an object: each variable's name, with the list of its values, which are all text. Its tasks are every
 * combination of them, with the last variable changing fastest. */
#pragma once

#include "base/json.h"

enum { MOST_TASKS = 5000, MOST_GRID_BYTES = 64 * 1024 };

/* In both, what is wrong is E_INVALID of the field "grid". This takes a line for each variable: LR=0.1,0.01 */
MUST_USE bool grid_from_text(struct ctx *c, const char *text, json_t **grid);
/* The values may be strings, numbers or booleans. */
MUST_USE bool grid_from_json(struct ctx *c, json_t *given, json_t **grid);
/* As grid_from_text takes it. */
char *grid_to_text(struct ctx *c, json_t *grid);

int64_t grid_task_count(json_t *grid);
/* One task's values, by name. */
json_t *grid_values(struct ctx *c, json_t *grid, int64_t index);
