/* Apps: jobs that serve HTTP, as the actor may see them. */
#pragma once

#include "db/task.h"
#include "server/core/http/route.h"

/* The cards of the live apps, then those of the actor's last few ended ones. */
MUST_USE bool apps_list(struct ctx *c, json_t **cards);
MUST_USE bool apps_find(struct ctx *c, int64_t id, json_t **card);
/* Adds `tunnel` to the card of one of the actor's own apps that is ready. It holds the secret. */
MUST_USE bool apps_add_tunnel(struct ctx *c, json_t *card);

/* Adds `form_fields` to a card that offers to install its program: the form with which the app was started. */
MUST_USE bool apps_add_install_form(struct ctx *c, json_t *card);
/* For the subscription describe_app. */
struct job;
bool apps_describe_job(struct ctx *c, const struct job *job, json_t **app);
/* The kinds that Files offers for a folder: each has `kind` and `title`. */
json_t *apps_for_folders(struct ctx *c);

/* Access ends at once, and a task cancels the job if it is the app's own. Without a cause, the job has ended by itself.
 */
MUST_USE bool apps_end(struct ctx *c, int64_t id, const char *cause);
extern const struct task_kind stop_app_task, stop_workers_task;

#define STOPPED_BY_OWNER "You stopped it." /* an app's end_cause */

extern const struct scope services_scope;
extern const struct app_starter apps_for_dstack;
