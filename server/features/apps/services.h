/* Services: a lasting address, which one app after another answers at. */
#pragma once

#include "base/worker.h"
#include "server/features/apps/launch.h"

/* The actor's service of this name, which is made if there is none. Call it in the transaction that adds its app. */
MUST_USE bool service_claim(struct ctx *c, const char *name, int64_t *id);
/* Gives it the settings of a launch that has just been sent. */
MUST_USE bool service_set(struct ctx *c, const struct launch *launch);
/* Ends its apps, and leaves it as it is otherwise. */
MUST_USE bool service_end_apps(struct ctx *c, int64_t id, const char *cause);
/* No more jobs are started. It keeps its name and address. */
MUST_USE bool service_stop(struct ctx *c, int64_t id, const char *cause);
/* Counts as a request, so it wakes one that starts on a request. */
MUST_USE bool service_note_use(struct ctx *c, int64_t id);

/* The cards of the live ones that the actor sees, then those of their own last few stopped ones. */
MUST_USE bool services_list(struct ctx *c, json_t **cards);
MUST_USE bool services_find(struct ctx *c, int64_t id, json_t **card);

route_handler list_services, show_service, open_service, wake_service, stop_service;

/* Starts each service's next job, hands over to it, and puts an idle service to sleep. */
extern struct worker service_keeper;
