/* Samples of how full the cluster and its queue are. Here c->db is the mirror itself. */
#pragma once

#include "base/ctx.h"

/* Adds to this hour's sums. While Slurm does not answer it adds nothing, which leaves a gap. */
MUST_USE bool load_sample(struct ctx *c);
/* Turns old hours into days, and deletes all sums that are older than [usage] keep. */
MUST_USE bool load_roll_up(struct ctx *c);
