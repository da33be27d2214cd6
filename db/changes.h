/* Which tables have changed, so that what was read from the others need not be read again.
 *
 * Time passes too, and other programs may write. So a reading also ends after READING_SECONDS. One that uses a
 * shared value does not take on its age, or every open page would end in the same second. */
#pragma once

#include "base/ctx.h"

enum { READING_SECONDS = 10 };

/* Names are hashed, and two that share a bit only cause some reading that was not needed. */
struct table_set {
    uint64_t words[8];
};

struct db_reading {
    struct table_set tables;
    uint64_t stamp; /* of the last change before it began */
    int64_t begun_at;
};

/* Has all processes that name this file see each other's changes, if it can be made. Call it before any thread starts.
 */
void db_share_changes(struct ctx *c, const char *path);

/* Call before the connection's first read, and before its snapshot. */
void db_begin_reading(struct ctx *c);
/* What it has read since. */
struct db_reading db_reading(const struct ctx *c);
/* Needs no connection. */
bool db_reading_holds(const struct db_reading *reading);

/* Runs a statement whose change nobody needs to see within READING_SECONDS. */
#define db_run_quietly(c, sql, in) db_execute(c, "" sql, in, (struct db_result){.is_quiet = true})

/* Something that many viewers need, such as a sum over the cluster. `make` runs with no actor, in memory that the value
 * keeps, so all that it depends on must be in the key or in the database. Nobody may change the value. It lasts
 * for as long as `c` does. */
struct shared {
    const char *key;
    bool (*make)(struct ctx *c, const void *argument, void **value);
    const void *argument;
};
MUST_USE bool db_share(struct ctx *c, struct shared shared, void *value_address);
/* Frees those that no longer hold. */
void db_drop_stale(void);
