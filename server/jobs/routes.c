#include "server/jobs/jobs.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/jobs/explain.h"
#include "server/jobs/historian.h"
#include "server/jobs/job_log.h"
#include "server/jobs/lister.h"
#include "server/jobs/mirror.h"
#include "server/jobs/poller.h"
#include "server/people/people.h"
#include "server/storage/storage.h"
#include "server/submit/submit.h"
#include "server/usage/usage.h"

#include <sys/param.h>

enum { TAIL_BYTES = 32 * 1024, SEARCH_DAYS = 30 };

static bool read_filter(struct request *r, struct job_filter *filter)
{
    input_accept(r, "all");
    return input_line(r, "user", OPTIONAL, 100, &filter->user) && input_line(r, "group", OPTIONAL, 100, &filter->group)
        && input_line(r, "state", OPTIONAL, 30, &filter->state) && input_line(r, "q", OPTIONAL, 200, &filter->search)
        && input_line(r, "array", OPTIONAL, 20, &filter->array) && input_cursor(r, &filter->before);
}

static void show_selection(struct request *r, const json_t *rows)
{
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row)
        if (j_bool(row, "can_cancel"))
            j_set(r->view, "can_select", YES);
}

static bool list_my_jobs(struct ctx *c, struct request *r, int64_t before)
{
    struct table rows;

    if (!jobs_list_mine_briefly(c, before, &rows))
        return false;
    for (size_t i = 0, can_cancel = table_column(&rows, "can_cancel"); i < rows.row_count; i++)
        if (rows.rows[i][can_cancel].integer)
            j_set(r->view, "can_select", YES);
    return reply_table(r, rows);
}

/* A task or a part is listed as the job that it belongs to. A search for the id of an older job goes back far enough
 * to find it. */
static int64_t widen_search(struct ctx *c, struct job_filter *filter)
{
    int64_t submitted_at;
    struct job job;

    if (*filter->search && !*filter->array && jobs_find(c, filter->search, &job)
        && clock_parse(j_text(job.value, "submitted_at"), &submitted_at)) {
        filter->search = text_of_int(c, job.base_id);
        return MAX(SEARCH_DAYS, (clock_now() - submitted_at) / DAY + 1);
    }
    recover(c);
    return SEARCH_DAYS;
}

static bool list_jobs(struct ctx *c, struct request *r)
{
    struct job_filter filter = {0};
    struct person me;
    json_t *rows;

    if (!read_filter(r, &filter) || !people_get(c, c->actor.id, &me) || !jobs_show_contact(c, r))
        return false;

    /* The page opens on one's own jobs. The API filters only as it is told. */
    bool is_mine = !r->is_api && me.home && !input_flag(r, "all") && !*filter.user && !*filter.group && !*filter.array;
    if (is_mine)
        filter.user = me.username;
    j_set(r->view, "is_mine", is_mine);
    j_set(r->view, "has_account", (bool)me.home);
    bool is_filtered = *filter.state || *filter.search;
    bool is_search = is_filtered && (*filter.search || !text_has_word("RUNNING PENDING", filter.state));
    j_set(r->view, "is_filtered", is_filtered);
    j_set(r->view, "is_live", (bool)!is_search);
    if (is_mine && !is_filtered)
        return list_my_jobs(c, r, filter.before);

    /* A search's first page looks only at recent jobs, so that it is as quick after years as after a month. */
    int64_t days = widen_search(c, &filter);
    if (is_search && !r->is_api && filter.before == INT64_MAX && !*filter.array
        && !jobs_position_of_past(c, days * DAY, &filter.after))
        return false;
    if (!jobs_list(c, &filter, &rows))
        return false;
    if (filter.after)
        j_set(r->view, "earlier",
              OBJECT(c, {"days", J(days)}, {"link", J(list_link(r, text_of_int(c, filter.after)))}));
    show_selection(r, rows);
    return reply_list(r, rows);
}

/* A log that cannot be read should not hide the job. */
static const char *show_log_tail(struct ctx *c, struct request *r, const struct job *job, bool standard_error)
{
    json_t *chunk;

    if (!job_log_read(c, job, standard_error, -TAIL_BYTES, &chunk)) {
        j_set(r->view, "log_problem", recover(c).message);
        return "";
    }
    j_set(chunk, "text", job_log_for_display(c, j_text(chunk, "text")));
    j_set(r->view, standard_error ? "error_log" : "log", chunk);
    j_set(job->value, standard_error ? "error_path" : "output_path", j_text(chunk, "path"));
    return j_text(chunk, "text");
}

static void show_logs(struct ctx *c, struct request *r, const struct job *job)
{
    bool has_failed = text_equal(j_text(job->value, "state"), "FAILED");

    if (r->is_api && !has_failed)
        return;

    const char *output = show_log_tail(c, r, job, false);
    const char *error = text_equal(job->output_path, job->error_path) ? "" : show_log_tail(c, r, job, true);
    const char *finding = has_failed ? jobs_explain_log(text_format(c, "%s\n%s", output, error)) : NULL;
    /* A reading of the quota says nothing of a job that ended long before it. */
    int64_t ended_at;
    bool is_recent = clock_parse(or_empty(j_text(job->value, "ended_at")), &ended_at) && ended_at > clock_now() - DAY;
    bool is_log_empty = !*output && !j_text(r->view, "log_problem");
    if (has_failed && !finding && is_log_empty && is_recent && !storage_explain_full(c, job->output_path, &finding))
        recover(c);
    if (finding && text_starts(j_text(job->value, "explanation"), "Failed to start"))
        j_set(job->value, "explanation",
              text_format(c, "Failed, most likely because its log could not be written. %s", finding));
    else if (finding)
        j_set(job->value, "explanation", text_format(c, "%s %s", j_text(job->value, "explanation"), finding));
}

static bool show_to_owner(struct ctx *c, struct request *r, const struct job *job)
{
    json_t *warnings, *waiting;

    if (!jobs_warnings(c, job->label, &warnings))
        return false;
    j_set(job->value, "warnings", warnings);
    j_set(job->value, "output_path", job->output_path);
    j_set(job->value, "error_path", job->error_path);
    j_set(r->view, "is_mine", YES);
    j_set(r->view, "has_script", (bool)(job->is_batch && !job->is_part));
    if (!job->array_row)
        show_logs(c, r, job);
    if (!db_row(
            c,
            "SELECT sum(reason = 'JobHeldUser') AS can_release, sum(reason NOT IN ('JobHeldUser', 'JobHeldAdmin')) AS can_hold FROM mirror.job WHERE state = 'PENDING' AND NOT is_lost AND (id = ? OR array_row = ?)",
            IN(job->is_part ? 0 : job->row_id, job->array_row), &waiting))
        return false;
    json_object_update(r->view, waiting);
    return true;
}

static bool show_tasks(struct ctx *c, struct request *r, const struct job *job)
{
    const char *failed;
    json_t *tasks;

    if (!jobs_failed_tasks(c, job, &failed))
        return false;
    j_set(j_get(job->value, "tasks"), "failed_indexes", failed);
    if (r->is_api)
        return true;
    if (!jobs_list(c, &(struct job_filter){.before = INT64_MAX, .array = job->label}, &tasks))
        return false;
    j_set(r->view, "task_list", OBJECT(c, {"items", J(tasks)}));
    return true;
}

static bool show_job(struct ctx *c, struct request *r)
{
    struct job job;
    json_t *runs;

    if (!jobs_find(c, path_text(r, "id"), &job) || !jobs_show_contact(c, r) || !jobs_earlier_runs(c, &job, &runs))
        return false;
    j_set(job.value, "earlier_runs", runs);
    if (text_equal(j_text(job.value, "state"), "PENDING"))
        poller_watch(job.base_id);
    return (!job.is_mine || show_to_owner(c, r, &job)) && (!job.array_row || show_tasks(c, r, &job))
        && (r->is_api || job.array_row || usage_show_job(c, r, job.row_id)) && reply_value(r, job.value);
}

static bool find_log(struct ctx *c, struct request *r, struct job *job, bool *standard_error)
{
    const char *stream;

    if (!jobs_find(c, path_text(r, "id"), job) || !input_line(r, "stream", OPTIONAL, 20, &stream))
        return false;
    *standard_error = text_equal(stream, "error");
    return !*stream || text_has_word("output error", stream)
        || fail_field(c, "stream", "Stream must be output or error.");
}

static bool show_log(struct ctx *c, struct request *r)
{
    int64_t offset = 0;
    bool standard_error;
    struct job job;
    json_t *chunk;

    if (!find_log(c, r, &job, &standard_error) || !input_int(r, "offset", &offset)
        || !job_log_read(c, &job, standard_error, offset, &chunk))
        return false;
    if (!r->is_api)
        j_set(r->view, "text", job_log_for_display(c, j_text(chunk, "text")));
    j_set(r->view, "job", job.value);
    j_set(r->view, "has_more", (bool)(j_int(chunk, "next_offset") < j_int(chunk, "size_bytes")));
    j_set(r->view, "earlier_offset", MAX(j_int(chunk, "offset") - LOG_CHUNK_BYTES, 0));
    j_set(r->view, "last_offset", MAX(j_int(chunk, "size_bytes") - LOG_CHUNK_BYTES, 0));
    return reply_value(r, chunk);
}

static bool download_log(struct ctx *c, struct request *r)
{
    bool standard_error;
    struct job job;
    json_t *file;

    if (!find_log(c, r, &job, &standard_error) || !job_log_file(c, &job, standard_error, &file))
        return false;
    if (!job.log_row)
        return fail(c, E_NOT_FOUND, "This job has not started, so it has no log.");
    return reply_stream(r, "application/octet-stream", strrchr(j_text(file, "path"), '/') + 1, job_log_bytes, file);
}

static bool show_script(struct ctx *c, struct request *r)
{
    const char *script;
    struct job job;

    if (!jobs_find(c, path_text(r, "id"), &job) || !jobs_script(c, &job, &script))
        return false;
    j_set(r->view, "job", job.value);
    return reply_value(r, OBJECT(c, {"script", J(script)}));
}

/* A task that is cancelled before it starts has no page afterwards. */
static bool back_to_job(struct request *r, const struct job *job, const char *notice)
{
    struct job after;
    bool is_there = jobs_find(r->c, job->label, &after);

    recover(r->c);
    return reply_done(r, CONCAT(r->c, "/jobs/", is_there ? job->label : text_of_int(r->c, job->base_id)), notice);
}

static bool cancel_job(struct ctx *c, struct request *r)
{
    struct job job;

    return jobs_find(c, path_text(r, "id"), &job) && jobs_cancel(c, &job)
        && back_to_job(r, &job, "The job is cancelled.");
}

static bool hold_job(struct ctx *c, struct request *r)
{
    struct job job;

    return jobs_find(c, path_text(r, "id"), &job) && jobs_hold(c, &job, true)
        && back_to_job(r, &job, "The job is held.");
}

static bool release_job(struct ctx *c, struct request *r)
{
    struct job job;

    return jobs_find(c, path_text(r, "id"), &job) && jobs_hold(c, &job, false)
        && back_to_job(r, &job, "The job is released.");
}

static bool requeue_job(struct ctx *c, struct request *r)
{
    struct job job;

    return jobs_find(c, path_text(r, "id"), &job) && jobs_requeue(c, &job)
        && back_to_job(r, &job, "The job is back in the queue.");
}

static bool cancel_jobs(struct ctx *c, struct request *r)
{
    json_t *labels;
    int64_t count;

    return (input_flag(r, "mine") ? jobs_cancel_all_mine(c, &count)
                                  : input_list(r, "ids", &labels) && jobs_cancel_several(c, labels, &count))
        && reply_value(r, OBJECT(c, {"cancelled", J(count)}))
        && reply_done(r, list_address(r, "/jobs"), text_format(c, "Cancelled %s.", explain_count(c, count, "job")));
}

static const struct route routes[] = {
    {GET, "/jobs", SIGNED_IN, list_jobs, "jobs/index", .menu = "Jobs"},
    {POST, "/jobs/cancel", SIGNED_IN, cancel_jobs, .form = "/jobs", .scope = SCOPE_JOBS, .pool = WAITS},
    {GET, "/jobs/:id", SIGNED_IN, show_job, "jobs/show", .pool = WAITS},
    {GET, "/jobs/:id/log", SIGNED_IN, show_log, "jobs/log", .pool = WAITS},
    {GET, "/jobs/:id/log/download", SIGNED_IN, download_log, "jobs/log", .pool = WAITS},
    {GET, "/jobs/:id/script", SIGNED_IN, show_script, "jobs/script", .pool = WAITS},
    {POST, "/jobs/:id/cancel", SIGNED_IN, cancel_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {POST, "/jobs/:id/hold", SIGNED_IN, hold_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {POST, "/jobs/:id/release", SIGNED_IN, release_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {POST, "/jobs/:id/requeue", SIGNED_IN, requeue_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {0},
};

static bool start(struct ctx *c)
{
    return mirror_start(c) && poller_open(c) && lister_open(c) && historian_open(c);
}

const struct feature jobs_feature = {
    .settings = history_settings, .routes = routes, .workers = WORKERS(&poller, &lister, &historian), .start = start};
