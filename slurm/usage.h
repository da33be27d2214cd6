/* What a job really used, from accounting's record of its steps. */
#pragma once

#include "base/json.h"

/* 0 where Slurm gathered nothing. */
struct slurm_usage {
    int64_t cpu_seconds, cpu_ms;
    int64_t peak_memory_bytes; /* of the step that used most, summed over its tasks */
    /* High-water marks too, summed over its GPUs: four busy ones are 400 percent. */
    int64_t gpu_percent, gpu_memory_bytes;
    bool has_cpu, has_gpu; /* Slurm recorded a figure, even 0 */
    bool has_open_step;    /* one has not reported yet */
};

/* Reads one item of accounting's "jobs". */
struct slurm_usage slurm_usage_of(const json_t *item);
