#include "server/core/http/throttle.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/db.h"

#include <arpa/inet.h>

/* Hashed, since people type passwords into the field for their name. */
static const char *key_of(struct ctx *c, const struct throttle *throttle, const char *who)
{
    return secret_hash(c, text_format(c, "%s %s", throttle->name, text_lower(c, who)));
}

bool throttle_spend(struct ctx *c, const struct throttle *throttle, const char *who)
{
    int64_t count, left_seconds;

    return db_one(c,
                  "INSERT INTO throttle (key, count, ends_at) VALUES (:key, 1, :now + :window_seconds)"
                  " ON CONFLICT DO UPDATE SET count = iif(ends_at > :now, count + 1, 1),"
                  " ends_at = iif(ends_at > :now, ends_at, excluded.ends_at) RETURNING count, ends_at - :now",
                  IN(NAMED(key, key_of(c, throttle, who)), throttle->window_seconds), OUT(&count, &left_seconds))
        && (count <= throttle->limit
            || fail(c, E_THROTTLED, "There have been too many tries. Try again in %s.",
                    clock_duration(c, (left_seconds + MINUTE - 1) / MINUTE * MINUTE)));
}

bool throttle_refund(struct ctx *c, const struct throttle *throttle, const char *who)
{
    return db_run(c, "UPDATE throttle SET count = max(count - 1, 0) WHERE key = ?", IN(key_of(c, throttle, who)));
}

bool throttle_clear(struct ctx *c, const struct throttle *throttle, const char *who)
{
    return db_run(c, "DELETE FROM throttle WHERE key = ?", IN(key_of(c, throttle, who)));
}

const char *throttle_address(struct ctx *c)
{
    const char *address = or_empty(c->actor.address);
    struct in6_addr parsed;

    if (inet_pton(AF_INET6, address, &parsed) != 1 || IN6_IS_ADDR_V4MAPPED(&parsed))
        return address;
    memset(parsed.s6_addr + 8, 0, 8);
    return inet_ntop(AF_INET6, &parsed, NEW(c, char, INET6_ADDRSTRLEN), INET6_ADDRSTRLEN);
}

bool throttle_forget_expired(struct ctx *c)
{
    return db_run(c, "DELETE FROM throttle WHERE ends_at < :now", IN());
}
