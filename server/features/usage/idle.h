/* Tells owners and leads of GPUs that stand idle, at most once a day about one person's jobs in one group. */
#pragma once

#include "base/worker.h"

extern struct usage_config {
    int64_t idle_seconds;
    bool mails_idle;
} usage_config;

extern struct worker idle_teller;
