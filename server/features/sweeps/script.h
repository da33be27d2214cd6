/* Turns a batch script into a sweep's. The values are in its text, as quoted words, so it can be run again alone. */
#pragma once

#include "base/json.h"

/* Each task's result is FOLDER/sweep-ARRAY/INDEX.json. */
#define RESULT_FOLDER_PREFIX "/sweep-"

/* A shell script that runs this one, whatever its language, with the same header. One that is a shell's stays. */
const char *sweep_script_for_shell(struct ctx *c, const char *script);
/* Adds --array, and the lines that set a task's variables. `at_once` may be 0, for no limit. */
const char *sweep_script_add_grid(struct ctx *c, const char *script, json_t *grid, int64_t at_once, const char *folder);
/* Takes those out again. */
const char *sweep_script_remove_grid(struct ctx *c, const char *script);
