/* What can be done to a job. A label is "500", or "500_17"; an array's own id stands for all of its tasks. */
#pragma once

#include "slurm/rest.h"

MUST_USE bool slurm_cancel(struct ctx *c, const struct slurm *slurm, const char *label);
/* Jobs that have ended meanwhile are passed over. */
MUST_USE bool slurm_cancel_each(struct ctx *c, const struct slurm *slurm, json_t *labels);
MUST_USE bool slurm_hold(struct ctx *c, const struct slurm *slurm, const char *label, bool is_held);

/* What to change in a pending job. NULL or 0 leaves it alone, and the dependency "" removes it. */
struct slurm_edit {
    const char *dependency, *partition;
    int64_t minutes;
};
/* Needs scontrol. With `tasks`, lists of indexes such as "1-9:2%3", `label` is an array of which only those change.
 * Slurm may take a part of an edit that it refuses. The error names "dependency", "partition" or "time_limit". */
MUST_USE bool slurm_edit(struct ctx *c, const struct slurm *slurm, const char *label, const json_t *tasks,
                         const struct slurm_edit *edit);
/* Needs an Operator's token, and scontrol. */
MUST_USE bool slurm_set_time_limit(struct ctx *c, const struct slurm *slurm, const char *label, int64_t minutes);
/* Before v0.0.45 this needs scontrol. */
MUST_USE bool slurm_requeue(struct ctx *c, const struct slurm *slurm, const char *label);
/* From accounting if it stores scripts, or else from the controller. E_NOT_FOUND if neither has it. */
MUST_USE bool slurm_script(struct ctx *c, const struct slurm *slurm, const char *label, const char **script);

/* slurmrestd cuts a long list of waiting tasks short. This gives each such list whole, by the id of its record: of one
 * array, or with NULL of all. It needs squeue. */
MUST_USE bool slurm_long_task_lists(struct ctx *c, const struct slurm *slurm, const char *label, json_t **lists);
