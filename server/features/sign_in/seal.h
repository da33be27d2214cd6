/* Second-factor secrets are sealed with a key that is not in the database, so that no backup gives them away. */
#pragma once

#include "base/ctx.h"

MUST_USE bool seal_secret(struct ctx *c, const char *secret, const char **sealed);
/* E_CONFLICT if the key is lost, or is another. */
MUST_USE bool seal_open(struct ctx *c, const char *sealed, const char **secret);

/* Seals those that a database or a backup of an older format holds in the clear. */
MUST_USE bool seal_stored_secrets(struct ctx *c);
