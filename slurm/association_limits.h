/* An account's shares, GPU limit (GrpTRES) and budget (GrpTRESMins). These need an Operator's token, and a name that
 * name_is_valid accepts. */
#pragma once

#include "slurm/shares.h"

/* The bounds of what may be set. Shares are at least 1. */
enum { NO_LIMIT = -1, MAX_SHARES = 1000000000, MAX_GPU_LIMIT = 1000000, MAX_BUDGET_MINUTES = 2000000000 };

/* Gives shares (or SHARES_OF_PARENT), gpu_limit and budget_minutes (each or NO_LIMIT). */
MUST_USE bool slurm_read_association_limits(struct ctx *c, const struct slurm *slurm, const char *account,
                                            json_t **limits);
/* The same, from the account's own item of REST's "associations". */
json_t *slurm_association_limits_of(struct ctx *c, const json_t *association);
/* Sets those of the three that `changes` has, leaves the account's other limits, and reads it back. */
MUST_USE bool slurm_change_association_limits(struct ctx *c, const struct slurm *slurm, const char *account,
                                              const json_t *changes);
