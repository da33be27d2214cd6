/* Settings of the site as a whole. */
#pragma once

#include "base/config.h"

extern struct site {
    const char *name;
    const char *url; /* scheme and host, as users reach it */
    const char *policy_file;
    const char *listen, *trusted_proxies;
    int64_t max_connections;
    int64_t idle_seconds, lifetime_seconds, recent_seconds; /* of a session */
    const char *trial_pages; /* in `gatehouse try`: the patterns of the only routes, with spaces between them */
    bool is_partial; /* in a trial: Slurm hides other people's jobs, so a job's place in the queue is not known */
} site;

extern const struct setting site_settings[];

bool site_is_https(void);
/* The full address of a path, for use in a message. */
PRINTF(2) char *site_link(struct ctx *c, const char *path_format, ...);
