/* The settings that say what the mirror reads, how often, and for how long it keeps it. */
#pragma once

#include "base/config.h"

extern struct mirror_config {
    int64_t history_seconds;   /* how far back accounting is read */
    int64_t jobs_kept_seconds; /* 0: for ever */
    int64_t sums_kept_seconds, share_interval_seconds;

    struct {
        const char *url, *authorization, *utilisation_query, *memory_query, *node_label;
        int64_t interval_seconds;
    } prometheus;
} mirror_config;

extern const struct setting mirror_settings[];

/* What stands in for Slurm's fair-share settings, as slurm/priority.h describes them, where they cannot be read. */
json_t *share_settings_from_config(struct ctx *c);
/* For `gatehouse doctor`. */
MUST_USE bool share_settings_check(struct ctx *c);

/* A reading of a GPU that is older says nothing about now. */
int64_t gpu_readings_stale_seconds(void);
