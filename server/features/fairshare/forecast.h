/* Where a group's standing is heading. Every other group is taken to go on with the jobs that it is running now. */
#pragma once

#include "server/features/fairshare/decay.h"
#include "server/features/fairshare/fairshare.h"
#include "server/features/fairshare/standing.h"

struct outlook {
    struct reading reading;
    struct decay decay;
    struct pace group, cluster;
    double share;
    json_t *shares;   /* its share as its boosts end: `from` (seconds after the reading) and `share`, in order */
    int64_t reset_at; /* 0: usage is never cleared */
    json_t *own;      /* the group's budgets and rates */
};

/* E_NOT_FOUND until Slurm's figures for the group have been read. */
MUST_USE bool outlook_of(struct ctx *c, const char *group, struct outlook *outlook);

/* docs/fair-share.md describes what these give. */
json_t *outlook_forecast(struct ctx *c, const struct outlook *outlook);
json_t *outlook_budgets(struct ctx *c, const struct outlook *outlook);

/* E_NOT_FOUND if what the partition charges is not known. */
MUST_USE bool outlook_with_job(struct ctx *c, const struct outlook *outlook, const struct planned_job *job,
                               json_t **effect);
