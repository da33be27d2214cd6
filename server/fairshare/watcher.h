/* The thread that mirrors Slurm's shares and ends boosts. */
#pragma once

#include "base/worker.h"
#include "slurm/shares.h"

enum { HISTORY_DAYS = 30 };

extern struct worker share_watcher;

MUST_USE bool watcher_open(struct ctx *c);
/* Has it read Slurm again without waiting for its turn. */
void watcher_urge(void);

/* Replaces the mirror's shares, and rolls them into today's sample. c->db is a connection to the mirror itself. */
MUST_USE bool shares_store(struct ctx *c, const json_t *settings, const struct share *shares, size_t count);
