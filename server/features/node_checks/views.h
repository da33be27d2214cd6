/* What the pages of node checks add to their values. */
#pragma once

#include "base/json.h"

/* Gives each result its `title`, and its figures as text. */
void results_for_page(struct ctx *c, json_t *results);
/* Bus bandwidth by size of message, for the results of one test. Of many nodes it draws the slowest and the fastest.
 * NULL if none has figures. */
json_t *bandwidth_chart(struct ctx *c, const json_t *results, const char *test);
/* The same for what nccl_read gives. */
json_t *tables_chart(struct ctx *c, const json_t *tables);
/* A node's peaks over time, from its results, newest first. */
json_t *history_chart(struct ctx *c, const json_t *results);
