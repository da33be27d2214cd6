/* Child processes. There is no shell: a command is its argv. */
#pragma once

#include "base/text.h"

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs a program, found on a fixed system PATH, with an empty input and a bare environment. `output` (optional)
 * gets its standard output. Anything but exit status 0 within the time is E_UNAVAILABLE, with what it complained of. */
MUST_USE bool process_run(struct ctx *c, const char *const *argv, int timeout_seconds, struct bytes *output);
/* The same, with more "NAME=value" lines in its environment: the place for a secret. */
MUST_USE bool process_run_with(struct ctx *c, const char *const *argv, const char *const *variables,
                               int timeout_seconds, struct bytes *output);

/* The same with an input. It succeeds whatever the exit status, and gives all that the program wrote, errors too. */
MUST_USE bool process_converse(struct ctx *c, const char *const *argv, const char *const *variables, struct bytes input,
                               int timeout_seconds, const char **said, bool *has_succeeded);

/* For a program that must not be interrupted. It has no time limit, and goes on even if `show_life`, which is called
 * each second, fails. */
MUST_USE bool process_run_to_end(struct ctx *c, const char *const *argv, bool (*show_life)(struct ctx *c));
