/* What a job really used, from accounting's record of its steps. */
#pragma once

#include "base/json.h"

/* 0 where Slurm gathered nothing. */
struct slurm_usage {
    int64_t cpu_seconds;
    int64_t peak_memory_bytes; /* of the step that used most, summed over its tasks */
};

/* Reads one item of accounting's "jobs". */
struct slurm_usage slurm_usage_of(const json_t *item);
