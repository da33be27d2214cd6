/* The list of all that an API token can be allowed to do. */
#pragma once

#include "server/core/http/route.h"

void scope_register(const struct scope *scope);
/* In the order of their registration, then NULL. */
const struct scope *const *scopes_all(void);
/* `granted` is a token's names of scopes, with spaces between, or "all". */
bool scopes_include(const char *granted, const struct scope *scope);
