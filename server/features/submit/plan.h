/* Everything that is decided before a job is sent. A preview shows it, and a submit sends it. */
#pragma once

#include "base/config.h"
#include "server/core/mirror/nodes.h"
#include "server/features/submit/submit.h"
#include "slurm/rest.h"
#include "slurm/sbatch.h"

struct plan {
    struct sbatch_job job;
    struct sbatch_shell shell;
    struct sbatch_needs needs;
    const char *group, *home;
    bool is_group_chosen; /* or else Slurm charges the user's default account, which only a preview looks up */
    bool has_setup, marks_job, must_fit;
    struct slurm slurm;
    json_t *request, *arguments;

    /* From plan_fit. Each stays empty or 0 where the mirror does not say. */
    const char *partition;
    const char *gpu_type;    /* if every node that could run it has the same */
    int64_t whole_node_gpus; /* likewise */
    int64_t limit_seconds;   /* the script's, or else the partition's default */
    json_t *nodes;           /* the names of those that could run it */
    struct plan *next;       /* of a heterogeneous job's next component, with only its job, needs and these */

    /* From plan_test and plan_foresee. */
    bool is_tested;
    int64_t cpus;      /* what Slurm would give it */
    const char *delay; /* why it cannot start soon, as the end of a sentence */
};

extern const struct setting plan_settings[];

/* In both steps, what is wrong with the script is E_INVALID of the field "script". The first needs no cluster. */
MUST_USE bool plan_read(struct ctx *c, const struct submission *submission, struct plan *plan);
/* The second calls the agent, and makes the request. */
MUST_USE bool plan_finish(struct ctx *c, struct plan *plan);
/* A step of that: refuses what no node could ever run, even with the cluster idle and every node up. Unless the plan
 * `must_fit`, Slurm then has the last word. */
MUST_USE bool plan_fit(struct ctx *c, struct plan *plan);
json_t *plan_gpu_types(struct ctx *c, struct cluster_nodes nodes);
/* Asks `sbatch --test-only`, once. Slurm's refusal is the error. If Slurm cannot be asked, `is_tested` stays false. */
MUST_USE bool plan_test(struct ctx *c, struct plan *plan);
/* What only a preview does: names the account, tests the job, and warns of maintenance and limits. */
MUST_USE bool plan_foresee(struct ctx *c, struct plan *plan);
/* Adds the likely fix to Slurm's refusal of the job. False. */
bool plan_advise(struct ctx *c);

/* What the API's preview holds. */
json_t *plan_describe(struct ctx *c, const struct plan *plan);
