/* Checks an OpenID Connect ID token (Core 1.0, section 3.1.3.7), on cjose. */
#pragma once

#include "base/json.h"

#define SSO_SKEW_SECONDS 60 /* allowed between the provider's clock and ours */

struct id_expectation {
    const char *issuer, *client_id, *nonce;
    const json_t *keys; /* the array in the provider's key set */
};

/* Anything amiss is E_FORBIDDEN, with the cause. The claims have a `sub`. */
MUST_USE bool id_token_check(struct ctx *c, const char *token, const struct id_expectation *expected, json_t **claims);
/* Whether this member of a key set could vouch for a token. */
bool id_token_can_use_key(struct ctx *c, const json_t *key);
