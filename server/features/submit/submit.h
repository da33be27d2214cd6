/* Sends a script to Slurm as the actor, at most once. */
#pragma once

#include "base/json.h"

enum { MAX_SCRIPT_BYTES = 256 * 1024 };

struct submission {
    const char *script;
    const char *group;   /* "": the script's --account, or else the actor's default account */
    const char *folder;  /* where sbatch would be run; NULL or "": the actor's home */
    bool skips_setup;    /* leave out the actor's set-up lines */
    bool must_fit;       /* refuse a job that could never start, even if Slurm would take it */
    const char *once;    /* the same key with the same script gives the same job; "": no key */
    json_t *environment; /* optional: name -> value. For secrets, which must stay out of the script. */
    json_t *notes;       /* optional: warnings from whatever wrote the script */

    int64_t job_id;
    json_t *warnings;
    bool is_repeat; /* it was sent before */
};

MUST_USE bool jobs_submit(struct ctx *c, struct submission *submission);
/* The warnings that the actor's job was sent with; none if it was not sent through the portal. */
MUST_USE bool jobs_warnings(struct ctx *c, const char *label, json_t **warnings);

/* The actor's default account in Slurm. */
MUST_USE bool plan_default_account(struct ctx *c, const char **account);

/* For a form: sets `partitions` and `gpu_types` in `view`, each a list of `name` and `is_chosen`. */
MUST_USE bool plan_offer(struct ctx *c, const char *partition, const char *gpu_type, json_t *view);

/* A shell script in web/templates/, as it is. It must exist. */
const char *built_in_script(const char *file);
