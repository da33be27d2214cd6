/* The stylesheet, script and icon, served from the program itself. */
#pragma once

#include "server/core/http/exchange.h"

void assets_load(struct ctx *c);
/* Changes whenever one of them does, so that browsers may keep them for good. */
const char *assets_version(void);
/* The path of the site's logo, or of ours. */
const char *assets_logo(void);
/* Answers the exchange if it asks for one of them, and says whether it did. */
bool assets_serve(struct exchange *x);
