/* Gives back the memory that a busy moment took. */
#include "server/features/operations/operations.h"

#include "db/changes.h"

#include <malloc.h>

static bool give_back(struct ctx *c, void *state)
{
    db_drop_stale();
    malloc_trim(0);
    return true;
}

struct worker memory_trimmer = WORKER(.round = give_back, .period_ms = 2000);
