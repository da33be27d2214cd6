#pragma once

#include <stdbool.h>
#include <stdint.h>

extern struct usage_config {
    int64_t keep_seconds, idle_seconds, interval_seconds;
    bool mails_idle;
    const char *url, *authorization, *utilisation_query, *memory_query, *node_label; /* of Prometheus */
} usage_config;
