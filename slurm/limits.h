/* The limits of associations and of QOS, each named by the reason that Slurm gives a job which it holds back. */
#pragma once

#include "base/json.h"

/* What a limit counts. Memory is in bytes and time in seconds. */
enum limit_unit { LIMIT_GPUS, LIMIT_CPUS, LIMIT_NODES, LIMIT_MEMORY, LIMIT_JOBS, LIMIT_TIME, LIMIT_GPU_TIME };
/* Whose use it counts. */
enum limit_reach { PER_JOB, PER_USER, PER_ACCOUNT, PER_QOS };

struct limit_kind {
    const char *reason;
    enum limit_unit unit;
    enum limit_reach reach;
    const char *path; /* in the reply; a QOS's begins with "limits." */
};

/* NULL if the reason is not a limit that is read. */
const struct limit_kind *slurm_limit_kind(const char *reason);
bool slurm_limit_is_of_qos(const struct limit_kind *kind);
/* The kinds one by one, from 0; then NULL. */
const struct limit_kind *slurm_limit_kind_at(size_t index);

/* Takes one item of "associations" or of "qos". Gives a list of reason, holder (the account or the QOS), username
 * ("" unless it is one user's association), partition ("" unless it is for one) and amount. */
json_t *slurm_read_limits(struct ctx *c, const json_t *item);
