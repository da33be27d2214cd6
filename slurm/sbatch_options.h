/* The options of sbatch, and what each puts into a job's description. Private to slurm/. */
#pragma once

#include "base/json.h"

struct description {
    json_t *job;       /* the "job" of a submit request */
    json_t *variables; /* name -> value: what sbatch would add to the environment */
};

struct sbatch_option {
    const char *name;
    char letter;
    /* NULL: the option is not supported. The error says what a right value is. */
    bool (*apply)(struct ctx *c, const struct sbatch_option *option, const char *value, struct description *into);
    const char *key;      /* in the request */
    const char *variable; /* in the environment, if sbatch sets one */
};

/* Every option of sbatch's manual, since an abbreviation must be unique among them all. Ends with {0}. */
extern const struct sbatch_option sbatch_options[];
