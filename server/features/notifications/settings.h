/* The site's settings for job messages. */
#pragma once

#include "base/ctx.h"

extern struct notification_config {
    const char *mailprog_secret_file;
    const char *allowed_domains; /* with spaces or commas between; "": any */
    int64_t recipients_per_day;  /* others whom one user's scripts may address */
    int64_t messages_per_hour;   /* of one user's jobs to one destination, before only summaries go */
} notification_config;
