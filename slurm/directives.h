/* Finds the #SBATCH lines of a script and splits them into words, as sbatch does. */
#pragma once

#include "base/json.h"

struct directive_word {
    const char *text;
    int line;
    struct directive_word *next;
};

/* `script` has LF line ends. A line that looks like a directive but that sbatch would ignore adds a sentence to
 * `warnings`. */
MUST_USE bool directives_read(struct ctx *c, const char *script, struct directive_word **words, json_t *warnings);
