/* The key files that the agent publishes. */
#pragma once

#include "base/json.h"

bool key_file_exists(struct ctx *c, const char *name);
/* Its lines; none if there is no file. */
MUST_USE bool key_file_read(struct ctx *c, const char *name, json_t **lines);
/* Whether the directory keeps a copy of each. */
bool keys_are_copied(void);
