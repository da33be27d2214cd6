/* What Slurm charges for jobs: the partitions' billing weights, and each QOS's usage factor. */
#pragma once

#include "slurm/tres.h"

/* These two need a connection to the mirror itself. The first reads Slurm. */
MUST_USE bool charges_refresh(struct ctx *c);
/* Fills in each account's rates, from the jobs that are running. */
MUST_USE bool charges_add_rates(struct ctx *c, const json_t *settings);

/* What such a job adds to its group's usage each second. `gpu_type` is "" for any. With either kind of connection.
 * E_NOT_FOUND if the partition's weights have not been read. */
MUST_USE bool charges_rate(struct ctx *c, const json_t *settings, const char *partition, const char *qos,
                           const char *gpu_type, struct tres job, double *rate);
