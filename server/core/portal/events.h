/* How the core speaks to features without knowing them. Each of these calls every subscriber; feature.h says what for.
 */
#pragma once

#include "server/core/portal/feature.h"

struct job;
struct request;

MUST_USE bool events_person_changed(struct ctx *c, int64_t person_id, enum person_change change);
MUST_USE bool events_member_changed(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change);
MUST_USE bool events_message_failed(struct ctx *c, int64_t message_id, const char *cause);
MUST_USE bool events_limits_saved(struct ctx *c, const char *group, bool *had_drifted);
void events_jobs_changed(void);

MUST_USE bool events_job_panel(struct ctx *c, struct request *r, const struct job *job, json_t *value);
MUST_USE bool events_node_panel(struct ctx *c, struct request *r, const char *node);
MUST_USE bool events_handover_panel(struct ctx *c, int64_t person_id, json_t *value);
MUST_USE bool events_ways_in_panel(struct ctx *c, int64_t person_id, json_t *value);
MUST_USE bool events_name_jobs(struct ctx *c, const char *search, json_t *names);
MUST_USE bool events_describe_app(struct ctx *c, const struct job *job, json_t **app);
MUST_USE bool events_limit_rights(struct ctx *c);
MUST_USE bool events_prepare_backup(struct ctx *c);

MUST_USE bool events_restored(struct ctx *c);
