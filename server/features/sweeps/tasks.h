/* A sweep's tasks: their states from the mirror, and their results and logs from their files. */
#pragma once

#include "server/features/sweeps/sweep.h"

struct sweep_task {
    int64_t index;
    const char *label, *state;
    int64_t exit_code, run_seconds; /* -1: none */
    bool is_over, has_page, may_have_run;
    json_t *values, *results;
    const char *last_line; /* or NULL */
    json_t *problems;      /* sentences about its files */
};

struct sweep_tasks {
    ITEMS(struct sweep_task);
};

/* All of them, by index, without reading a file. */
MUST_USE bool tasks_list(struct ctx *c, const struct sweep *sweep, struct sweep_tasks *tasks);
/* These two call the agent. What is wrong with one file goes to its task's `problems`. */
MUST_USE bool tasks_read_results(struct ctx *c, const struct sweep *sweep, struct sweep_tasks tasks);
MUST_USE bool tasks_read_last_lines(struct ctx *c, struct sweep_tasks tasks);
