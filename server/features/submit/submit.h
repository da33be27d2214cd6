/* Sends a script to Slurm as the actor, at most once. */
#pragma once

#include "server/core/http/route.h"

enum { MAX_SCRIPT_BYTES = 256 * 1024 };

struct submission {
    const char *script;
    const char *group;     /* "": the script's --account, or else the actor's default account */
    const char *folder;    /* where sbatch would be run; NULL or "": the actor's home */
    bool skips_setup;      /* leave out the actor's set-up lines */
    bool must_fit;         /* refuse a job that could never start, even if Slurm would take it */
    const char *once;      /* the same key with the same script gives the same job; "": no key */
    json_t *environment;   /* optional: name -> value. For secrets, which must stay out of the script. */
    json_t *arguments;     /* optional: for a script that is not a shell's, which gets them in its text instead */
    const char *stand_in;  /* optional: takes the script's place beside `once`, since a file can change between tries */
    const char *file_name; /* optional: names the job if nothing else does */
    json_t *notes;         /* optional: warnings from whatever wrote the script */
    bool has_arguments_inside; /* whatever wrote the script has put the request's arguments in it */

    int64_t job_id;
    json_t *warnings;
    bool is_repeat; /* it was sent before */
};

MUST_USE bool jobs_submit(struct ctx *c, struct submission *submission);
/* Refuses what jobs_submit would before it asks Slurm, and sends nothing. */
MUST_USE bool jobs_check_fit(struct ctx *c, const struct submission *submission);
/* The warnings that the actor's job was sent with; none if it was not sent through the portal. */
MUST_USE bool jobs_warnings(struct ctx *c, const char *label, json_t **warnings);

/* The uploaded file if there is one, or else the field "script". */
MUST_USE bool input_script(struct request *r, const char **script);
/* The same unchecked, to fill a form again. */
const char *script_as_sent(struct request *r);
/* Reads the script that the field "path" names, as the actor. Leaves `*script` as it is without that field. */
MUST_USE bool input_script_path(struct request *r, struct submission *submission, const char **script);
/* Writes "options" and "arguments" into the submission's script, so that the job can be run again from that alone. */
MUST_USE bool input_command_line(struct request *r, struct submission *submission, bool is_task);
/* The values of all these names, as a submission's `environment`. With `takes_others` the API's `env` may set more. */
MUST_USE bool input_open_values(struct request *r, const json_t *names, bool takes_others, json_t **environment);
/* Sets `script`, `group`, `folder` and `job_id` in `draft`, from one of the actor's jobs. `tasks`: only these. */
MUST_USE bool script_from_job(struct ctx *c, const char *label, const char *tasks, json_t *draft);

/* "#!/bin/bash -l" and "#!/usr/bin/env zsh" are; "#!/usr/bin/env python3" and "#!/bin/csh" are not. */
bool is_shell_script(struct ctx *c, const char *script);

/* The actor's default account in Slurm. */
MUST_USE bool plan_default_account(struct ctx *c, const char **account);

/* For a form: sets `partitions`, `gpu_types`, `qos` and `reservations` in its view, each a list of `name` and
 * `is_chosen` that holds what the actor may use; and `has_containers`. */
MUST_USE bool plan_offer(struct ctx *c, struct request *r, const char *usual_partition);
/* Sets what the templates submit/folder-field and submit/group-field need. Fails for someone with no cluster account.
 */
MUST_USE bool plan_offer_home_and_groups(struct ctx *c, struct request *r);

/* The field "image", which may be empty. */
MUST_USE bool input_image(struct request *r, const char **image);

/* How the site's runtime runs a job in an image: by lines for its header, or by a command to put before a shell. */
struct container {
    const char *directives, *command; /* "" and NULL where there is none */
};

struct container container_for(struct ctx *c, const char *image, bool has_gpus);

/* A dstack service or dev environment, as an app. No text is NULL, and 0 or "" means "not asked for". */
struct app_order {
    const char *kind, *name, *gpu_type, *partition, *image;
    int64_t gpus, cpus, minutes, port, idle_seconds;
    bool restarts, scales_to_zero;
    const char *directives;
    const char *setup;             /* shell code that runs first, outside any image */
    const char *prelude, *command; /* these run in the image: before the kind's own code, and as a service's command */
    const char *shell_folder;      /* where a terminal opens, perhaps relative to the job's folder */
};

/* Apps uses this feature, so it registers itself. Both add to the submission's `notes`. */
struct app_starter {
    /* Sets the submission's script to one that asks for what the app will, and says where the app's log goes. */
    bool (*describe)(struct ctx *c, const struct app_order *order, struct submission *submission, const char **log);
    /* Sets the submission's job_id, and gives the app's card. */
    bool (*start)(struct ctx *c, const struct app_order *order, struct submission *submission, json_t **card);
};

void submit_start_apps_with(const struct app_starter *starter);

/* A shell script in web/templates/, as it is. It must exist. */
const char *built_in_script(const char *file);
