/* GPU-hours, CPU-hours and waits. Whole days come from the mirror's sums, so the cost does not grow with the number of
 * past jobs. Running jobs, and a day that the period cuts, come from the rows of jobs. */
#pragma once

#include "server/features/usage/selection.h"

/* gpu_hours, cpu_hours, jobs_started and mean_wait_seconds; the same in days[], parts[] (members, or groups for the
 * whole cluster) and partitions[]; gpu_types[]; and waits[]. A day without use is left out. If the selection is shared,
 * so are those lists, and days[] is a j_table. */
MUST_USE bool hours_summary(struct ctx *c, const struct selection *selection, json_t **summary);

/* For charts. */
struct step_use {
    int64_t step; /* the days since the first, divided by `step_days` */
    int64_t part; /* an index into `names`, or -1 for the others */
    int64_t gpu_seconds, cpu_seconds;
};
struct step_uses {
    ITEMS(struct step_use);
};
MUST_USE bool hours_by_step(struct ctx *c, const struct selection *selection, int64_t step_days, const json_t *names,
                            const struct step_uses **uses);

/* One group's rows, with these columns. */
#define HOURS_COLUMNS "date,group,member,partition,gpu_type,gpu_hours,cpu_hours,jobs_started,mean_wait_seconds"
MUST_USE bool hours_in_detail(struct ctx *c, const struct selection *selection, json_t **rows);
/* Each group that has use in the period, with its `name`, `first_day` and `last_day`. */
MUST_USE bool hours_groups(struct ctx *c, const struct selection *selection, json_t **groups);
