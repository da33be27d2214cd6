/* Fair-share, as other features see it. */
#pragma once

#include "slurm/tres.h"

struct planned_job {
    const char *partition, *qos, *gpu_type;
    struct tres resources;
    int64_t seconds, tasks;
};

/* What the job would do to its group's standing, as docs/fair-share.md describes it. NULL where that is not known. */
MUST_USE bool fairshare_effect_of(struct ctx *c, const char *group, const struct planned_job *job, json_t **effect);

/* Puts back the shares and limits that were last set through the portal. Only from a task on cluster_lane. */
MUST_USE bool limits_set_again(struct ctx *c, int64_t team_id);
/* Whether Slurm's item of "associations" for the group differs from those. */
MUST_USE bool limits_have_drifted(struct ctx *c, const char *group, const json_t *association, bool *has_drifted);

/* The standing of each of the actor's groups, by name. */
MUST_USE bool fairshare_of_my_groups(struct ctx *c, json_t **groups);
