/* What slurmctld tells its MailProg. */
#pragma once

#include "base/json.h"

/* Something that happened to one run of a job. No string is NULL. */
struct slurm_event {
    /* start, end, requeue, limit_50, limit_80, limit_90, limit_100, invalid_dependency or stage_out */
    const char *kind;
    int64_t job_id, base_id;
    int64_t task;       /* its index in its array, or -1 */
    int64_t task_count; /* 0: not known */
    bool is_array;      /* without a task: the whole array, or what had not started of it */
    bool is_summary;    /* the whole array */
    const char *label;  /* "500", "500_17" */
    int64_t run;        /* how often the job had been requeued before */
    const char *user, *account, *name, *state, *nodes;
    int64_t exit_code, signal, run_seconds, occurred_at;
};

/* The call that this process got, as JSON that can be kept: `subject`, `recipients`, `time` and `environment`. */
json_t *slurm_mail_call(struct ctx *c, const char *subject, const char *recipients);
/* Reads such a call. One that is not about a job is E_INVALID. */
MUST_USE bool slurm_mail_read(struct ctx *c, const json_t *call, struct slurm_event *event);
