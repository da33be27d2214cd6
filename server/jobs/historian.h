/* Fills the mirror from accounting with what the controller has forgotten: it drops a job minutes after its end. */
#pragma once

#include "base/config.h"
#include "base/worker.h"

extern struct worker historian;
extern const struct setting history_settings[];

MUST_USE bool historian_open(struct ctx *c);
/* Has it catch up now, after an outage. */
void historian_urge(void);

/* How far back it reads. */
int64_t historian_reach_seconds(void);
