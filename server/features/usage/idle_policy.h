/* A site's policy of warning, and then cancelling, jobs of which every GPU is idle. */
#pragma once

#include "base/config.h"
#include "base/worker.h"
#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"

extern struct idle_policy {
    const char *mode; /* off, dry_run or cancel */
    const char *exempt;
    int64_t grace_seconds;
} idle_policy;

bool setting_idle_mode(struct ctx *c, const char *value, void *target);
bool setting_exemptions(struct ctx *c, const char *value, void *target);
extern struct worker idle_policy_worker;

/* Adds to r->view the policy, and for an admin what it has lately done. */
MUST_USE bool idle_policy_show(struct ctx *c, struct request *r);
/* Adds the job's warning, if it has one. */
MUST_USE bool idle_policy_show_job(struct ctx *c, struct request *r, const struct job *job);
/* "I need it". */
route_handler keep_job;
