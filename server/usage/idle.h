/* Follows the GPUs of running jobs in Prometheus, and tells of those that stand idle. */
#pragma once

#include "base/json.h"

/* SQL on the GPUs of running jobs, to be grouped by job. Use them in this order, with IDLE_VALUES. */
#define IDLE_GPUS "count(iif(read_at - idle_since >= :idle_seconds, 1, NULL))"
#define IDLE_SECONDS "min(iif(read_at - idle_since >= :idle_seconds, read_at - idle_since, NULL))"
#define FRESH_READINGS                                                                                                 \
    "mirror.gpu_reading CROSS JOIN mirror.job ON job.id = job_row WHERE state = 'RUNNING' AND NOT is_lost"             \
    " AND read_at >= unixepoch() - :stale_seconds"
#define IDLE_VALUES usage_config.idle_seconds, idle_stale_seconds()

/* A reading that is older says nothing about now. */
int64_t idle_stale_seconds(void);

/* Gives each running job the readings (see prometheus.h) of its GPUs. Here c->db is the mirror itself. */
MUST_USE bool idle_record(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now);
/* Mails owners and leads, at most once a day about one person's jobs in one group. */
MUST_USE bool idle_tell(struct ctx *c);
