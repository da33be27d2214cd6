/* Making and deleting reservations. REST cannot before v0.0.43, so these run scontrol. They need an Operator's token.
 */
#pragma once

#include "slurm/rest.h"

struct slurm_reservation {
    const char *name;
    const char *account;   /* whose it is; NULL: it is for maintenance */
    const char *nodes;     /* names with commas between them, or ALL */
    const char *partition; /* or NULL */
    int64_t starts_at, ends_at;
};

/* Sets in `ends`, under each reservation's name, when it ends. */
MUST_USE bool slurm_reservation_ends(struct ctx *c, const struct slurm *slurm, json_t *ends);
/* Jobs that are running on its nodes go on to their own end. */
MUST_USE bool slurm_make_reservation(struct ctx *c, const struct slurm *slurm, const struct slurm_reservation *wanted);
/* E_CONFLICT while a job is in it or waits for it. */
MUST_USE bool slurm_delete_reservation(struct ctx *c, const struct slurm *slurm, const char *name);
