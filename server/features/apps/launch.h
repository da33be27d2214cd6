/* All that is needed to start an app, from whatever it was read. */
#pragma once

#include "server/core/http/route.h"
#include "server/core/mirror/jobs.h"
#include "server/features/apps/kinds.h"

/* Start one with launch_new. No text is NULL, and 0 or "" means "not asked for". */
struct launch {
    const struct app_kind *kind;
    int64_t gpus, minutes, cpus, memory_gib, nodes;
    const char *name, *gpu_type, *partition, *qos, *reservation, *image, *group, *environment, *directory, *command;
    bool is_shared, checks_secret, installs;

    const char *directives; /* more #SBATCH lines, which come last */
    const char *prelude;    /* shell code that runs before the kind's */
    json_t *variables;      /* more of the job's environment */
    int64_t own_port;       /* where the command insists on listening */

    /* Ray's workers, each a job of its own. */
    int64_t min_workers, max_workers, worker_gpus, worker_cpus, worker_memory_gib, worker_idle_seconds;

    /* A lasting service. The last three need the first. */
    const char *address_name;
    int64_t keep_until, idle_seconds;
    bool starts_on_request;

    const char *once; /* the same key gives the same app */
    json_t *form;     /* for Start again */
    struct job host;  /* the running job that a terminal joins, if it has a label */

    /* Set as it is started. */
    int64_t id, service_id;
    const char *label, *folder, *secret;
};

struct launch launch_new(struct ctx *c, const struct app_kind *kind);
MUST_USE bool launch_read_form(struct ctx *c, struct request *r, struct launch *launch);
/* Whether it fits its kind and the site. An error names the form's field. apps_start calls it. */
MUST_USE bool launch_check(struct ctx *c, const struct launch *launch);

/* What a service keeps, to start its next job from. */
const char *launch_save(struct ctx *c, const struct launch *launch);
MUST_USE bool launch_load(struct ctx *c, const char *saved, struct launch *launch);

/* What the user typed travels in the job's environment, never in its script. */
const char *launch_script(struct ctx *c, const struct launch *launch);
json_t *launch_variables(struct ctx *c, const struct launch *launch);
/* A script that asks for what one of Ray's workers will. */
const char *launch_worker_script(struct ctx *c, const struct launch *launch);
/* Its workers' jobs are named by its label and this. */
#define WORKER_SUFFIX "-worker"

/* Sends its job as the actor, and sets `id`. Needs the WAITS pool. */
MUST_USE bool apps_start(struct ctx *c, struct launch *launch);
/* The same for the job that follows a service's last app. E_CONFLICT if that, or what was `saved`, has been replaced.
 */
MUST_USE bool apps_start_next(struct ctx *c, int64_t last_app_id, const char *saved, int64_t keep_until);
