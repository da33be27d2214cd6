/* The line that an app's job keeps in a file: "NODE PORT WORK CONNECTIONS". Its owner can write anything there. */
#pragma once

#include "base/ctx.h"

struct app_report {
    const char *node;
    int64_t port;        /* 0 until the app listens */
    int64_t work;        /* changes whenever the job has been busy */
    int64_t connections; /* to the port, from anywhere */
};

/* Fails with E_INVALID unless the node is in the job's hostlist and the port in the configured range. */
MUST_USE bool app_report_parse(struct ctx *c, const char *text, const char *hostlist, struct app_report *report);
/* Through the agent. E_NOT_FOUND: there is none yet. */
MUST_USE bool app_report_read(struct ctx *c, const char *user, const char *path, const char *hostlist,
                              struct app_report *report);
