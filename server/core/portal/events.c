#include "server/core/portal/events.h"

#include "server/core/http/route.h"

/* The body of a function that calls each subscriber, and stops at the first to fail. */
#define RETURN_FROM_EACH(hook, ...)                                                                                    \
    for (const struct feature *const *feature = features; *feature; feature++)                                         \
        if ((*feature)->hook && !(*feature)->hook(__VA_ARGS__))                                                        \
            return false;                                                                                              \
    return true

bool events_person_changed(struct ctx *c, int64_t person_id, enum person_change change)
{
    RETURN_FROM_EACH(person_changed, c, person_id, change);
}

bool events_member_changed(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change)
{
    RETURN_FROM_EACH(member_changed, c, team_id, person_id, change);
}

bool events_message_failed(struct ctx *c, int64_t message_id, const char *cause)
{
    RETURN_FROM_EACH(message_failed, c, message_id, cause);
}

bool events_limits_saved(struct ctx *c, const char *group, bool *had_drifted)
{
    *had_drifted = false;
    RETURN_FROM_EACH(limits_saved, c, group, had_drifted);
}

void events_jobs_changed(void)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        if ((*feature)->jobs_changed)
            (*feature)->jobs_changed();
}

bool events_job_panel(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    RETURN_FROM_EACH(job_panel, c, r, job, value);
}

bool events_node_panel(struct ctx *c, struct request *r, const char *node)
{
    RETURN_FROM_EACH(node_panel, c, r, node);
}

bool events_handover_panel(struct ctx *c, int64_t person_id, json_t *value)
{
    RETURN_FROM_EACH(handover_panel, c, person_id, value);
}

bool events_ways_in_panel(struct ctx *c, int64_t person_id, json_t *value)
{
    RETURN_FROM_EACH(ways_in_panel, c, person_id, value);
}

bool events_name_jobs(struct ctx *c, const char *search, json_t *names)
{
    RETURN_FROM_EACH(name_jobs, c, search, names);
}

bool events_describe_app(struct ctx *c, const struct job *job, json_t **app)
{
    *app = NULL;
    RETURN_FROM_EACH(describe_app, c, job, app);
}

bool events_limit_rights(struct ctx *c)
{
    RETURN_FROM_EACH(limit_rights, c);
}

bool events_prepare_backup(struct ctx *c)
{
    RETURN_FROM_EACH(prepare_backup, c);
}

bool events_restored(struct ctx *c)
{
    RETURN_FROM_EACH(restored, c);
}
