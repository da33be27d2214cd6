/* What jobs used against what they asked for. A figure that was not measured is null, never 0. */
#include "server/features/usage/handlers.h"

#include "base/clock.h"
#include "base/spreadsheet.h"
#include "db/db.h"
#include "server/core/http/charts.h"
#include "server/core/mirror/settings.h"
#include "server/features/usage/idle.h"
#include "server/features/usage/idle_policy.h"
#include "server/features/usage/selection.h"

#define EXPORTED                                                                                                       \
    "id,name,user,group,state,ended_at,gpus,run_seconds,gpu_percent,gpu_peak_percent,gpu_memory_bytes,"                \
    "cpu_percent,memory_percent,time_percent"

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
        ok = db_column(c,
                       "SELECT id FROM run_in_period ORDER BY gpu_waste DESC, cpu_waste DESC, ended_at DESC, id DESC"
                       " LIMIT :reach",
                       IN(from, to, listing.user, reach), &ids);
    else if (listing.is_by_waste)
        ok = db_column(c,
                       "SELECT run.id FROM chosen_scope CROSS JOIN run_in_period run ON account = value"
                       " ORDER BY gpu_waste DESC, cpu_waste DESC, ended_at DESC, run.id DESC LIMIT :reach",
                       IN(selection->scopes, from, to, listing.user, reach), &ids);
    else if (selection->is_cluster)
        ok = db_column(c, "SELECT id FROM run_in_period ORDER BY ended_at DESC, id DESC LIMIT :reach",
                       IN(from, to, listing.user, reach), &ids);
    else
        ok = db_column(c,
                       "SELECT run.id FROM chosen_scope AS scope CROSS JOIN mirror.job AS run"
                       " WHERE run.id IN (SELECT id FROM run_in_period WHERE account = scope.value"
                       " ORDER BY ended_at DESC, id DESC LIMIT :reach) ORDER BY run.ended_at DESC, run.id DESC",
                       IN(selection->scopes, from, to, listing.user, reach), &ids);
    return ok
        && db_rows(c, "SELECT * FROM run_efficiency LIMIT :limit OFFSET :offset",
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
        spreadsheet_add_header(&out, EXPORTED);
    if (!db_rows(c,
                 "SELECT id, ended_at AS ended FROM run_in_period WHERE (ended_at > :from OR id > :id)"
                 " AND (:is_cluster OR +account IN chosen_scope) ORDER BY ended_at, id LIMIT :exported_at_once",
                 IN(NAMED(from, j_int(last, "ended")), j_int(state, "to"), j_text(state, "user"), j_int(last, "id"),
                    j_bool(state, "is_cluster"), j_text(state, "scopes"), EXPORTED_AT_ONCE),
                 &keys))
        return false;
    json_array_foreach (keys, i, key) {
        j_push(ids, j_int(key, "id"));
        json_object_update(last, key);
    }
    if (!db_rows(c, "SELECT * FROM run_efficiency", IN(j_dump(c, ids)), &rows))
        return false;
    spreadsheet_add_rows(&out, EXPORTED, rows);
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
    return reply_stream(r, SPREADSHEET_TYPE,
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
                   "SELECT * FROM running_efficiency WHERE (:is_cluster OR \"group\" IN chosen_scope)"
                   " AND :user IN ('', user) ORDER BY idle_gpus DESC, gpu_percent_now, run_seconds DESC, id LIMIT 50",
                   IN(usage_config.idle_seconds, NAMED(stale_seconds, gpu_readings_stale_seconds()), NAMED(row_id, 0),
                      selection->is_cluster, selection->scopes, user),
                   jobs);
}

static bool show_source(struct ctx *c, struct request *r, const json_t *running)
{
    json_t *source;

    j_set(r->view, "has_idle", (bool)j_int(json_array_get(running, 0), "idle_gpus"));
    if (!*mirror_config.prometheus.url)
        return true;
    if (!db_row(c,
                "SELECT gpus_read_at AS read_at, gpus_error IS NOT NULL AS is_failing, iif(:admin, gpus_error,"
                " NULL) AS cause FROM mirror.usage_state",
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
    if (!db_row(c,
                "SELECT coalesce(jobs, 0) AS jobs, cpu_percent, memory_percent, time_percent, gpu_percent,"
                " gpu_peak_percent, gpu_memory_bytes FROM (SELECT 1) LEFT JOIN efficiency_sum",
                IN(selection.scopes, selection.from, selection.to, NAMED(by_part, false)), &value)
        || !db_rows(c, "SELECT * FROM efficiency_sum WHERE jobs ORDER BY name",
                    IN(selection.scopes, selection.from, selection.to, NAMED(by_part, true)), &parts)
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

static bool show_curves(struct ctx *c, struct request *r, const struct job *job)
{
    json_t *points;

    if (!job_gpu_points(c, job, &points))
        return false;
    if (json_array_size(points) < 2)
        return true;
    j_set(r->view, "gpu_curve",
          chart_draw(c, &(struct chart){"Use of its GPUs", CHART_LINES, "%", points, "begins_at", .axis = CHART_TIMES,
                                        .series = SERIES({"Busy", "percent", .is_filled = true}), .least_top = 100}));
    j_set(
        r->view, "memory_curve",
        chart_draw(c, &(struct chart){"Memory of its fullest GPU", CHART_LINES, "bytes", points, "begins_at",
                                      .axis = CHART_TIMES, .series = SERIES({"Memory", "memory_bytes", .colour = 2})}));
    return true;
}

bool show_job_efficiency(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    json_t *finished, *running;

    if (r->is_api || job->is_whole_array)
        return true;
    if (!db_rows(c, "SELECT * FROM run_efficiency", IN(NAMED(ids, text_format(c, "[%" PRId64 "]", job->row_id))),
                 &finished)
        || !db_rows(c, "SELECT * FROM running_efficiency",
                    IN(usage_config.idle_seconds, NAMED(stale_seconds, gpu_readings_stale_seconds()), job->row_id),
                    &running))
        return false;
    j_set(r->view, "used", json_array_get(finished, 0));
    j_set(r->view, "using", json_array_get(running, 0));
    return show_curves(c, r, job) && idle_policy_show_job(c, r, job);
}
