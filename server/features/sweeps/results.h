/* The small JSON file in which a task gives its numbers. */
#pragma once

#include "base/json.h"

enum { MOST_RESULT_BYTES = 16 * 1024, MOST_NUMBERS = 50 };

/* Gives name -> number, where {"val": {"loss": 1}} has the name "val.loss". Python's NaN, Infinity and -Infinity become
 * those strings. Other values are left out. The error says what is wrong with the file. */
MUST_USE bool results_read(struct ctx *c, struct bytes file, json_t **numbers);
