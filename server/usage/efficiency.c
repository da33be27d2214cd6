/* What jobs used against what they asked for. A figure that was not measured is null, never 0. */
#include "db/db.h"
#include "server/jobs/visible.h"
#include "server/usage/csv.h"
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
#define IN_PERIOD \
    " is_over AND started_at IS NOT NULL AND ended_at >= :from AND ended_at < :to AND :user IN ('', username)"

/* The seconds of GPUs, and then of CPUs, that a job held and is known not to have used. */
#define RUN_SECONDS "max(ended_at - started_at - suspended_seconds, 0)"
#define RANKING \
    " ORDER BY gpus * " RUN_SECONDS " * (100 - coalesce(gpu_percent, gpu_peak_percent, 100)) DESC," \
    " cpus * " RUN_SECONDS " - cpu_used_ms / 1000 DESC, ended_at DESC, job.id DESC"
#define OF_SCOPES "account IN (SELECT value FROM json_each(:scopes)) AND"
#define EXPORTED "id,name,user,group,state,ended_at,gpus,run_seconds,gpu_percent,gpu_peak_percent,gpu_memory_bytes," \
    "cpu_percent,memory_percent,time_percent"

/* Idle GPUs are pointed out to those who can free them. */
#define SELECT_RUNNING \
    "SELECT " JOB_COLUMNS ", max(:now - started_at, 0) AS run_seconds, round(gpu_percent, 1) AS gpu_percent," \
    " gpu_memory_bytes, round(avg(percent), 1) AS gpu_percent_now, iif(" JOB_MAY_BE_CANCELLED ", " IDLE_GPUS ", NULL)" \
    " AS idle_gpus, iif(" JOB_MAY_BE_CANCELLED ", " IDLE_SECONDS ", NULL) AS idle_seconds FROM " FRESH_READINGS
/* clang-format on */

enum { PAGE_JOBS = 25, EXPORTED_AT_ONCE = 2000 };

struct listing {
    const char *user;
    bool is_by_waste;
    int64_t offset, limit;
};

/* The latest of each group come from an index. Ranking by waste reads the whole period. */
static bool find_finished(struct ctx *c, const struct selection *selection, struct listing listing, json_t **jobs)
{
    int64_t from = selection->from, to = selection->to, reach = listing.offset + listing.limit;
    json_t *ids;
    bool ok;

    if (listing.is_by_waste && selection->is_cluster)
        ok = db_column(c, "SELECT id FROM mirror.job INDEXED BY job_ended WHERE" IN_PERIOD RANKING " LIMIT ?",
                       IN(from, to, listing.user, reach), &ids);
    else if (listing.is_by_waste)
        ok = db_column(c,
                       "SELECT id FROM mirror.job INDEXED BY job_ended_by_account WHERE " OF_SCOPES IN_PERIOD RANKING
                       " LIMIT ?",
                       IN(selection->scopes, from, to, listing.user, reach), &ids);
    else if (selection->is_cluster)
        ok = db_column(c,
                       "SELECT id FROM mirror.job INDEXED BY job_ended WHERE" IN_PERIOD
                       " ORDER BY ended_at DESC, id DESC LIMIT ?",
                       IN(from, to, listing.user, reach), &ids);
    else
        ok = db_column(
            c,
            "SELECT run.id FROM json_each(?) AS scope CROSS JOIN mirror.job AS run WHERE run.id IN (SELECT id FROM mirror.job INDEXED BY job_ended_by_account WHERE account = scope.value AND" IN_PERIOD
            " ORDER BY ended_at DESC, id DESC LIMIT ?) ORDER BY run.ended_at DESC, run.id DESC",
            IN(selection->scopes, from, to, listing.user, reach), &ids);
    return ok
        && db_rows(c,
                   SELECT_FINISHED
                   " JOIN json_each(?) AS ranked ON ranked.value = job.id ORDER BY ranked.key LIMIT ? OFFSET ?",
                   IN(j_dump(c, ids), listing.limit, listing.offset), jobs);
}

/* A group's page begins with the worst. The whole cluster's, which is slow to rank, and the API begin with the latest.
 */
static bool input_listing(struct ctx *c, struct request *r, const struct selection *selection, struct listing *listing)
{
    const char *order;

    *listing = (struct listing){.limit = PAGE_JOBS + 1};
    if (!input_line(r, "user", OPTIONAL, 100, &listing->user) || !input_line(r, "order", OPTIONAL, 20, &order)
        || !input_int(r, "offset", &listing->offset))
        return false;
    listing->is_by_waste = *order ? text_equal(order, "waste") : !r->is_api && !selection->is_cluster;
    j_set(r->view, "order", listing->is_by_waste ? "waste" : "latest");
    return (!*order || text_has_word("waste latest", order) || fail_field(c, "order", "The order is waste or latest."))
        && (listing->offset <= 100000
            || fail_field(c, "offset", "The offset may be at most 100000. Download the CSV for more."));
}

/* `state` holds the last run that was sent, and this moves it on. */
static bool next_part(struct ctx *c, const json_t *state, int64_t offset, struct bytes *part)
{
    json_t *last = j_get(state, "last"), *keys, *rows, *ids = j_array(c), *key;
    struct buffer out = buffer_new(c);
    size_t i;

    if (!offset)
        csv_add_header(&out, EXPORTED);
    if (!db_rows(c,
                 "SELECT id, ended_at AS ended FROM mirror.job INDEXED BY job_ended WHERE" IN_PERIOD
                 " AND (ended_at > :from OR id > ?)"
                 " AND (? OR account IN (SELECT value FROM json_each(?))) ORDER BY ended_at, id LIMIT ?",
                 IN(j_int(last, "ended"), j_int(state, "to"), j_text(state, "user"), j_int(last, "id"),
                    j_bool(state, "is_cluster"), j_text(state, "scopes"), EXPORTED_AT_ONCE),
                 &keys))
        return false;
    json_array_foreach (keys, i, key) {
        j_push(ids, j_int(key, "id"));
        json_object_update(last, key);
    }
    if (!db_rows(c, SELECT_FINISHED " WHERE job.id IN (SELECT value FROM json_each(?)) ORDER BY job.ended_at, job.id",
                 IN(j_dump(c, ids)), &rows))
        return false;
    csv_add_rows(&out, EXPORTED, rows);
    *part = buffer_bytes(&out);
    return true;
}

bool export_efficiency(struct ctx *c, struct request *r)
{
    struct selection selection;
    const char *user;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection)
        || !input_line(r, "user", OPTIONAL, 100, &user))
        return false;
    select_whole_days(&selection);
    return reply_stream(r, CSV_TYPE,
                        text_format(c, "efficiency-%s-to-%s.csv", clock_format(c, selection.from, "%F"),
                                    clock_format(c, selection.to - 1, "%F")),
                        next_part,
                        OBJECT(c, {"last", J(OBJECT(c, {"ended", J(selection.from)}, {"id", J(0)}))},
                               {"to", J(selection.to)}, {"user", J(user)}, {"is_cluster", J(selection.is_cluster)},
                               {"scopes", J(selection.scopes)}));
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
    struct listing listing;

    if (!select_group(c, r, &selection) || !select_period(c, r, &selection)
        || !input_listing(c, r, &selection, &listing))
        return false;
    select_whole_days(&selection);
    if (!db_row(c, "SELECT " SUMS, IN(selection.scopes, selection.from, selection.to), &value)
        || !db_rows(c, "SELECT part AS name, " SUMS " GROUP BY part HAVING jobs ORDER BY part",
                    IN(selection.scopes, selection.from, selection.to), &parts)
        || !find_finished(c, &selection, listing, &finished) || !find_running(c, &selection, listing.user, &running)
        || !selection_show(c, r, &selection, "efficiency", value) || !show_source(c, r, running))
        return false;
    j_set(value, "parts", parts);
    j_set(value, "next_offset",
          json_array_remove(finished, PAGE_JOBS) == 0 ? j_own(c, json_integer(listing.offset + PAGE_JOBS)) : NULL);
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
