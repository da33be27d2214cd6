/* Making a token for a person who has asked for one. */
#pragma once

#include "server/core/http/route.h"

struct token_order {
    const char *name, *scopes;
    int64_t days;
    int64_t gpu_hours; /* its cap, or -1 */
};

enum { USUAL_TOKEN_DAYS = 90 };

/* The optional field "gpu_hours". */
MUST_USE bool input_token_cap(struct request *r, int64_t *gpu_hours);
/* For the actor, who is told of it. Call it in a transaction. */
MUST_USE bool tokens_make(struct ctx *c, const struct token_order *order, const char **secret);
