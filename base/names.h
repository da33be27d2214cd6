/* What a user, group or Slurm account may be called. The portal and the agent apply the same rule. */
#pragma once

#include <stdbool.h>

#define NAME_RULE "2 to 32 lower-case letters, digits, hyphens or underscores, starting with a letter"

bool name_is_valid(const char *name);
