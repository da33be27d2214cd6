/* What the usage poller records. Here c->db is the mirror itself. */
#pragma once

#include "base/json.h"

/* Adds to this hour's sums of how full the cluster and its queue are. While Slurm does not answer it leaves a gap. */
MUST_USE bool load_sample(struct ctx *c);
/* Turns old hours into days, and deletes all sums that are older than [usage] keep. */
MUST_USE bool load_roll_up(struct ctx *c);
/* Gives each running job the readings (see prometheus.h) of its GPUs. */
MUST_USE bool gpu_readings_record(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now);
