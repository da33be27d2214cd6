/* Differences between the database and the directory, Slurm and the key files. */
#pragma once

#include "base/worker.h"
#include "db/task.h"

struct drift_kind {
    const char *name;                      /* stored in the database */
    const char *place;                     /* directory, slurm or keys */
    const char *problem, *repair, *advice; /* sentences; the last is for when it cannot be repaired */
    bool (*run)(struct ctx *c, const char *username, const char *group); /* NULL: it never can be */
};

/* NULL if there is no such kind. */
const struct drift_kind *drift_kind_named(const char *name);

/* Queues the repair of one difference, or with 0 of all that have one. Call it in a transaction. */
MUST_USE bool drift_repair(struct ctx *c, int64_t id);
extern const struct task_kind repair_drift_task;

/* Compares now and then, and soon after it is asked to. */
extern struct worker drift_checker;
void drift_ask_for_check(void);
bool drift_is_checking(void);

/* Reads the cluster through the agent. Gives at most MAX_FINDINGS + 1 of kind, username, group_name and can_repair. */
enum { MAX_FINDINGS = 1000 };
MUST_USE bool drift_compare(struct ctx *c, json_t **findings);
