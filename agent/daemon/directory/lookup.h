/* Users and groups as this machine's name service shows them. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

enum { MAX_USER_GROUPS = 1024 };

/* Fills `gids` with all of a user's groups, the primary one too. Gives their number, or -1 if they do not fit. */
int lookup_gids(const char *username, gid_t gids[MAX_USER_GROUPS]);
bool is_in_group(const char *username, const char *group);
/* The names in a group's own entry, which leaves out those whose primary group it is. */
json_t *lookup_members(struct ctx *c, const char *group);
