/* Personal API tokens. The database keeps only their hashes. */
#pragma once

#include "server/core/accounts/people.h"

struct token {
    int64_t id, person_id, used_at;
    const char *scopes; /* for scopes_include */
    bool is_capped;
};

/* The one check of a token's secret. One that is unknown, expired or revoked is E_UNAUTHENTICATED. */
MUST_USE bool token_find(struct ctx *c, const char *secret, struct token *token);

/* Call each in a transaction. */
MUST_USE bool token_add(struct ctx *c, const struct person *owner, const char *name, const char *scopes, int64_t days,
                        const char **secret);
/* Caps the GPU-hours of the jobs that are sent with a token that was just added. */
MUST_USE bool token_cap(struct ctx *c, const char *secret, int64_t gpu_hours);
/* One of the actor's. */
MUST_USE bool token_revoke(struct ctx *c, int64_t id);
MUST_USE bool tokens_revoke_all(struct ctx *c, int64_t person_id);

/* For changing one's own notifications, sessions and tokens. */
extern const struct scope account_scope;
