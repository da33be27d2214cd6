/* What the parts of this feature share. */
#pragma once

#include "server/core/portal/feature.h"

extern struct operations_config {
    const char *metrics_token_file;
    int64_t audit_seconds; /* 0: for ever */
} operations_config;

/* Each takes the file's name, and reads the config itself. */
MUST_USE bool command_backup(struct ctx *c, char **arguments);
MUST_USE bool command_restore(struct ctx *c, char **arguments);

/* Prometheus's text format. */
MUST_USE bool metrics_write(struct ctx *c, struct buffer *out);
bool metrics_start(struct ctx *c);

/* Deletes what is older than the site keeps. */
extern struct worker pruner;

extern const struct retention audit_retention;

extern struct worker memory_trimmer;
