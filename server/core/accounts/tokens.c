#include "server/core/accounts/tokens.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"

const struct scope account_scope = {"account", "Change your notifications, and revoke tokens"};

bool token_find(struct ctx *c, const char *secret, struct token *token)
{
    if (db_one(
            c,
            "SELECT id, person_id, scopes, used_at, gpu_hours_cap IS NOT NULL FROM token WHERE hash = ? AND expires_at > :now",
            IN(secret_hash(c, secret)),
            OUT(&token->id, &token->person_id, &token->scopes, &token->used_at, &token->is_capped)))
        return true;
    return recover_from(c, E_NOT_FOUND) && fail(c, E_UNAUTHENTICATED, "This token is unknown, expired or revoked.");
}

bool token_add(struct ctx *c, const struct person *owner, const char *name, const char *scopes, int64_t days,
               const char **secret)
{
    *secret = text_format(c, "gatehouse_%s", secret_new(c));
    return db_run(c,
                  "INSERT INTO token (person_id, name, hash, scopes, created_at, expires_at)"
                  " VALUES (:id, :name, :hash, :scopes, :now, :now + :lifetime)",
                  IN(owner->id, name, NAMED(hash, secret_hash(c, *secret)), scopes, NAMED(lifetime, days * DAY)))
        && audit(c, "token.created", owner->username, text_format(c, "%s (%s)", name, scopes));
}

bool token_cap(struct ctx *c, const char *secret, int64_t gpu_hours)
{
    return db_run(c, "UPDATE token SET gpu_hours_cap = :gpu_hours WHERE hash = :hash",
                  IN(gpu_hours, NAMED(hash, secret_hash(c, secret))));
}

bool token_revoke(struct ctx *c, int64_t id)
{
    const char *name;

    return (db_one(c, "DELETE FROM token WHERE id = ? AND person_id = :me RETURNING name", IN(id), OUT(&name))
            || not_found(c, "There is no such token."))
        && audit(c, "token.revoked", c->actor.name, name);
}

bool tokens_revoke_all(struct ctx *c, int64_t person_id)
{
    return db_run(c, "DELETE FROM token WHERE person_id = ?", IN(person_id));
}
