/* Finds the #SBATCH lines of a script and splits them into words, as sbatch does. */
#pragma once

#include "base/json.h"

struct directive_word {
    const char *text;
    int line;
    struct directive_word *next;
};

struct directives {
    struct directive_word *words;
    int foreign_line; /* the first directive for another scheduler, which sbatch would translate; or 0 */
    const char *foreign_marker;
};

/* Takes off a byte-order mark, and makes every line end a LF. A CR inside a line stays, unless line 1 shows that
 * CRs are the line ends. The functions below need a script in this form. */
char *directives_mend(struct ctx *c, const char *script);
/* A line that looks like a directive but that sbatch would ignore adds a sentence to `warnings`. */
MUST_USE bool directives_read(struct ctx *c, const char *script, struct directives *header, json_t *warnings);
/* Puts whole lines after the header's last directive, or if it has none, after line 1. */
char *directives_append(struct ctx *c, const char *script, const char *lines);
/* Text that such a line reads as exactly this word. */
char *directives_quote(struct ctx *c, const char *word);
/* A line that gives the option exactly this value. */
char *directives_write(struct ctx *c, const char *option, const char *value);
