/* Jobs, people and groups by the GPU-hours that they held and did not use. A job that was not measured is not counted.
 */
#include "server/features/usage/usage.h"

#include "base/clock.h"
#include "db/changes.h"
#include "db/db.h"
#include "server/core/mirror/history.h"
#include "server/features/usage/handlers.h"
#include "server/features/usage/idle_policy.h"
#include "server/features/usage/selection.h"

enum { SHOWN = 50 };

static bool worst_jobs(struct ctx *c, const struct selection *selection, int64_t count, struct table *jobs)
{
    return db_table(c,
                    "SELECT id, name, user, \"group\", gpus, is_running, gpu_percent, round(held, 4) AS gpu_hours,"
                    " round(wasted, 4) AS wasted_gpu_hours FROM wasteful_run ORDER BY wasted DESC, id LIMIT :count",
                    IN(selection->scopes, selection->is_cluster, selection->from, selection->to, count), jobs);
}

static bool worst_holders(struct ctx *c, const struct selection *selection, bool by_group, json_t **holders)
{
    return db_rows(c,
                   "SELECT iif(:by_group, \"group\", user) AS name, count(*) AS jobs, round(sum(held), 4) AS gpu_hours,"
                   " round(sum(wasted), 4) AS wasted_gpu_hours FROM wasteful_run GROUP BY 1"
                   " ORDER BY sum(wasted) DESC, 1 LIMIT :shown",
                   IN(by_group, selection->scopes, selection->is_cluster, selection->from, selection->to, SHOWN),
                   holders);
}

bool show_waste(struct ctx *c, struct request *r)
{
    json_t *value = OBJECT(c, {"next", json_null()}), *people, *groups;
    struct selection selection;
    struct table jobs;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection) || !worst_jobs(c, &selection, SHOWN, &jobs)
        || !worst_holders(c, &selection, false, &people) || !worst_holders(c, &selection, true, &groups)
        || !selection_show(c, r, &selection, "waste", value) || !idle_policy_show(c, r))
        return false;
    j_set(value, "people", people);
    j_set(value, "groups", groups);
    return reply_rows(r, jobs, value);
}

static bool read_days_worst(struct ctx *c, const void *count, void **jobs)
{
    struct selection selection = select_scope(c, WHOLE_CLUSTER, clock_now() - DAY, clock_now());
    struct table rows;

    if (!worst_jobs(c, &selection, *(const int64_t *)count, &rows))
        return false;
    *jobs = j_table(c, rows);
    return true;
}

bool usage_worst_waste(struct ctx *c, int64_t count, json_t **jobs)
{
    return db_share(c, (struct shared){CONCAT(c, "worst waste ", text_of_int(c, count)), read_days_worst, &count},
                    jobs);
}
