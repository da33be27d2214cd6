/* What the files of this folder share. */
#pragma once

#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/dstack/tree.h"

/* What each node of the job gets. */
struct dstack_choice {
    const char *partition, *gpu_type; /* "": Slurm's choice */
    int64_t gpus, cpus, memory;
};

MUST_USE bool dstack_read_resources(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_env(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_read_commands(struct ctx *c, const struct tree *value, struct dstack_task *task);
MUST_USE bool dstack_choose(struct ctx *c, struct dstack_task *task, const struct dstack_site *site,
                            struct dstack_choice *choice);

/* "Line 3: nodes", or the key alone if the file does not give it. */
const char *dstack_cite(struct ctx *c, const struct dstack_task *task, const char *key);
#define dstack_warn(c, task, at, format, ...)                                                                          \
    j_push((task)->warnings, text_format(c, "Line %d: " format, (at)->line, ##__VA_ARGS__))
