/* Importing keys from GitHub, in two steps, since a mistyped username is someone else. Private to this feature. */
#pragma once

#include "server/core/http/route.h"

extern const char *github_url; /* empty: the site has turned this off */

route_handler show_github_keys, import_keys;
