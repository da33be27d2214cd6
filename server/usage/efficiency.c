/* What jobs used against what they asked for. A figure that was not measured is null, never 0. */
#include "db/db.h"
#include "server/jobs/visible.h"
#include "server/usage/handlers.h"
#include "server/usage/idle.h"
#include "server/usage/selection.h"
#include "server/usage/settings.h"
#include "server/usage/usage.h"

/* clang-format off */
#define PERCENT(sum, name) "round(" sum "(" name "_used) * 100.0 / nullif(" sum "(" name "_held), 0), 1) AS " name "_percent"
#define PERCENTS(sum) \
    PERCENT(sum, "cpu") ", " PERCENT(sum, "memory") ", " PERCENT(sum, "time") ", " PERCENT(sum, "gpu") ", " \
    PERCENT(sum, "gpu_peak")

#define SUMS "coalesce(sum(runs), 0) AS jobs, " PERCENTS("total") \
    ", nullif(max(gpu_memory_bytes), 0) AS gpu_memory_bytes FROM mirror.efficiency_day" \
    " WHERE scope IN (SELECT value FROM json_each(?)) AND day >= ? / 86400 AND day < ? / 86400"

#define JOB_COLUMNS "label AS id, name, job.username AS user, job.account AS 'group', gpus"
#define SELECT_FINISHED \
    "SELECT " JOB_COLUMNS ", state, job.ended_at, seconds AS run_seconds, " PERCENTS("") ", job.gpu_memory_bytes" \
    " FROM mirror.job CROSS JOIN (SELECT * FROM mirror.job_efficiency) AS measured ON measured.id = job.id"
#define LATEST \
    " is_over AND started_at IS NOT NULL AND ended_at >= :from AND ended_at < :to AND :user IN ('', username)" \
    " ORDER BY ended_at DESC LIMIT 25"

/* Idle GPUs are pointed out to those who can free them. */
#define SELECT_RUNNING \
    "SELECT " JOB_COLUMNS ", max(:now - started_at, 0) AS run_seconds, round(gpu_percent, 1) AS gpu_percent," \
    " gpu_memory_bytes, round(avg(percent), 1) AS gpu_percent_now, iif(" JOB_MAY_BE_CANCELLED ", " IDLE_GPUS ", NULL)" \
    " AS idle_gpus, iif(" JOB_MAY_BE_CANCELLED ", " IDLE_SECONDS ", NULL) AS idle_seconds FROM " FRESH_READINGS
/* clang-format on */

static bool find_finished(struct ctx *c, const struct selection *selection, const char *user, json_t **jobs)
{
    json_t *ids;

    return (selection->is_cluster
                ? db_column(c, "SELECT id FROM mirror.job INDEXED BY job_ended WHERE" LATEST,
                            IN(selection->from, selection->to, user), &ids)
                : db_column(
                    c,
                    "SELECT run.id FROM json_each(?) AS scope CROSS JOIN mirror.job AS run WHERE run.id IN (SELECT id"
                    " FROM mirror.job INDEXED BY job_ended_by_account WHERE account = scope.value AND" LATEST ")",
                    IN(selection->scopes, selection->from, selection->to, user), &ids))
        && db_rows(c,
                   SELECT_FINISHED " WHERE job.id IN (SELECT value FROM json_each(?))"
                                   " ORDER BY job.ended_at DESC, job.id DESC LIMIT 25",
                   IN(j_dump(c, ids)), jobs);
}

static bool find_running(struct ctx *c, const struct selection *selection, const char *user, json_t **jobs)
{
    return db_rows(c,
                   SELECT_RUNNING " AND (? OR account IN (SELECT value FROM json_each(?))) AND ? IN ('', username)"
                                  " GROUP BY job.id ORDER BY idle_gpus DESC, gpu_percent_now, job.id LIMIT 50",
                   IN(IDLE_VALUES, selection->is_cluster, selection->scopes, user), jobs);
}

static bool show_source(struct ctx *c, struct request *r, const json_t *running)
{
    json_t *source;

    j_set(r->view, "has_idle", (bool)j_int(json_array_get(running, 0), "idle_gpus"));
    if (!*usage_config.url)
        return true;
    if (!db_row(c,
                "SELECT gpus_read_at AS read_at, gpus_error IS NOT NULL AS is_failing, iif(:admin, gpus_error, NULL)"
                " AS cause FROM mirror.usage_state",
                IN(), &source))
        return false;
    j_set(r->view, "prometheus", source);
    return true;
}

bool show_efficiency(struct ctx *c, struct request *r)
{
    json_t *value, *parts, *finished, *running;
    struct selection selection;
    const char *user;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection)
        || !input_line(r, "user", OPTIONAL, 100, &user))
        return false;
    select_whole_days(&selection);
    if (!db_row(c, "SELECT " SUMS, IN(selection.scopes, selection.from, selection.to), &value)
        || !db_rows(c, "SELECT part AS name, " SUMS " GROUP BY part HAVING jobs ORDER BY part",
                    IN(selection.scopes, selection.from, selection.to), &parts)
        || !find_finished(c, &selection, user, &finished) || !find_running(c, &selection, user, &running)
        || !selection_show(c, r, &selection, "efficiency", value) || !show_source(c, r, running))
        return false;
    j_set(value, "parts", parts);
    j_set(value, "finished", finished);
    j_set(value, "running", running);
    j_set(r->view, "parts", parts);
    selection_name_parts(&selection, value);
    return reply_value(r, value);
}

bool usage_show_job(struct ctx *c, struct request *r, int64_t row_id)
{
    json_t *finished, *running;

    if (!db_rows(c, SELECT_FINISHED " WHERE job.id = ?", IN(row_id), &finished)
        || !db_rows(c, SELECT_RUNNING " AND job_row = ? GROUP BY job.id", IN(IDLE_VALUES, row_id), &running))
        return false;
    j_set(r->view, "used", json_array_get(finished, 0));
    j_set(r->view, "using", json_array_get(running, 0));
    return true;
}
