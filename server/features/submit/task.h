/* A dstack task in place of a script, and the values that either may leave open. */
#pragma once

#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/submit.h"

bool setting_containers(struct ctx *c, const char *value, void *target);
bool setting_gpu_memory(struct ctx *c, const char *value, void *target);
extern struct dstack_site task_site;

/* What was sent to be run. */
struct source {
    const char *text, *field;
    struct dstack_task *task; /* NULL: it is a script */
    struct app_order *app;    /* NULL unless it is a service or a dev environment */
};

/* Reads the field "dstack", or else a script or a task as input_script does. Sets the submission's notes, and
 * unless it is an app, its script. With `source->text` already set, it takes that. */
MUST_USE bool input_source(struct request *r, struct source *source, struct submission *submission);
/* For a preview: gives the submission an app's script, and adds what a preview says of a dstack file to `extras`. */
MUST_USE bool source_preview(struct request *r, const struct source *source, struct submission *submission,
                             json_t *extras);
/* Submits the job, or starts the app and gives its card. It reads the open values. */
MUST_USE bool source_submit(struct request *r, const struct source *source, struct submission *submission,
                            json_t **app);
/* Says the present error, if it is about the script, in terms of the source. False. */
bool source_blame(struct ctx *c, const struct source *source);

/* The names whose values must come with this script or task. None if it cannot be read. */
json_t *open_names(struct ctx *c, const char *text);
