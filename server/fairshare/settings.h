/* The section [fairshare] of the config. */
#pragma once

#include "server/feature.h"

extern struct fairshare_config {
    int64_t read_seconds, boost_factor, longest_boost_seconds;
    const char *algorithm, *half_life, *reset_period, *dampening; /* each "" unless the config gives it */
} fairshare_config;

extern const struct setting fairshare_settings[];
extern const struct check fairshare_checks[];

enum { LEAST_BOOST_FACTOR = 2, MOST_BOOST_FACTOR = 10 };

/* What stands in for Slurm's settings, as slurm/priority.h describes them, where they cannot be read. */
json_t *settings_from_config(struct ctx *c);
