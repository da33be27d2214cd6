#include "server/features/jobs/jobs.h"

#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/events.h"
#include "server/core/portal/feature.h"
#include "server/features/jobs/actions.h"
#include "server/features/jobs/dependency.h"
#include "server/features/jobs/edit.h"
#include "server/features/jobs/explain.h"
#include "server/features/jobs/gpus.h"
#include "server/features/jobs/list.h"
#include "server/features/jobs/report.h"
#include "server/features/jobs/sharing.h"
#include "server/features/storage/storage.h"

#include <sys/param.h>

enum { TAIL_BYTES = 32 * 1024 };

const struct scope jobs_scope = {"jobs", "Submit and cancel jobs, which runs code as you"};

/* A log that cannot be read should not hide the job. */
static const char *show_log_tail(struct ctx *c, struct request *r, const struct job *job, bool standard_error,
                                 json_t *value)
{
    json_t *chunk;

    if (!job_log_read(c, job, standard_error, -TAIL_BYTES, &chunk)) {
        j_set(r->view, "log_problem", recover(c).message);
        return "";
    }
    j_set(chunk, "text", job_log_for_display(c, j_text(chunk, "text")));
    j_set(r->view, standard_error ? "error_log" : "log", chunk);
    j_set(value, standard_error ? "error_path" : "output_path", j_text(chunk, "path"));
    return j_text(chunk, "text");
}

/* A reading of the quota says nothing of a job that ended long before it. */
static const char *explain_empty_log(struct ctx *c, const struct job *job, const char *path)
{
    const char *finding = NULL;

    if (job->details->ended_at > clock_now() - DAY && !storage_explain_full(c, path, &finding))
        recover(c);
    return finding;
}

static void show_logs(struct ctx *c, struct request *r, const struct job *job, const struct job_logs *logs,
                      json_t *value)
{
    bool has_failed = text_equal(job->state, "FAILED");

    if (r->is_api && !has_failed)
        return;

    const char *output = show_log_tail(c, r, job, false, value);
    const char *error = text_equal(logs->output_path, logs->error_path) ? "" : show_log_tail(c, r, job, true, value);
    if (!has_failed)
        return;

    const char *finding = explain_log(text_format(c, "%s\n%s", output, error)), *outcome = job_explain_outcome(c, job);
    if (!finding && !*output && !j_text(r->view, "log_problem"))
        finding = explain_empty_log(c, job, logs->output_path);
    if (text_starts(outcome, "Failed to start"))
        outcome = "Failed, most likely because its log could not be written.";
    if (finding)
        j_set(value, "explanation", text_format(c, "%s %s", outcome, finding));
}

static bool show_holds(struct ctx *c, struct request *r, const struct job *job)
{
    int64_t row_id = job->is_part ? 0 : job->row_id, array_row = job->is_whole_array ? job->array_row : 0;
    json_t *pending;

    return db_row(c,
                  "SELECT sum(reason = 'JobHeldUser' OR (:admin AND reason = 'JobHeldAdmin')) AS can_release,"
                  " sum(reason NOT IN ('JobHeldUser', 'JobHeldAdmin')) AS can_hold FROM mirror.job"
                  " WHERE state = 'PENDING' AND NOT is_lost AND (id = :row_id OR array_row = :array_row)",
                  IN(row_id, array_row), &pending)
        && json_object_update(r->view, pending) == 0;
}

static void show_to_owner(struct request *r, const struct job *job, const json_t *value)
{
    j_set(r->view, "can_edit", job_is_editable(r->c, job));
    j_set(r->view, "is_mine", YES);
    j_set(r->view, "folder", job->details->folder);
    j_set(r->view, "takes_steps", (bool)(!job->is_whole_array && text_equal(job->state, "RUNNING")));
    j_set(r->view, "has_script", (bool)(job->details->is_batch && !job->is_part && !j_get(value, "app.id")));
}

static bool show_shared(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    struct job_sharing sharing;
    struct job_logs logs;

    if (!job_sharing(c, job, &sharing))
        return false;
    j_set(r->view, "can_read_log", sharing.may_read_log);
    j_set(r->view, "can_read_script", sharing.may_read_script);
    j_set(r->view, "is_shared", sharing.is_with_group);
    j_set(r->view, "question_id", sharing.question_id);
    if (!sharing.may_read_log)
        return true;
    if (!job_find_logs(c, job, &logs))
        return false;
    j_set(value, "output_path", logs.output_path);
    j_set(value, "error_path", logs.error_path);
    if (!job->is_whole_array)
        show_logs(c, r, job, &logs, value);
    return true;
}

static bool show_tasks(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    const char *failed;
    struct table rows;
    struct jobs tasks;

    if (!job_failed_tasks(c, job, &failed))
        return false;
    j_set(j_get(value, "tasks"), "failed_indexes", failed);
    if (r->is_api)
        return true;
    if (!jobs_list(c, &(struct job_filter){.before = INT64_MAX, .array = job->label}, &tasks)
        || !jobs_to_table(c, tasks, false, &rows))
        return false;
    j_set(r->view, "task_list", OBJECT(c, {"items", J(table_to_json(c, &rows))}));
    return true;
}

static bool describe_job(struct ctx *c, struct request *r, struct job *job, json_t **value)
{
    json_t *runs;

    if (!job_find(c, path_text(r, "id"), job) || !job_to_json(c, job, value) || !mirror_show_contact(c, r)
        || !job_earlier_runs(c, job, &runs) || !dependency_show(c, job, *value))
        return false;
    j_set(*value, "earlier_runs", runs);
    if (job->details->is_mine)
        show_to_owner(r, job, *value);
    return (!(job->details->is_mine || c->actor.is_admin) || show_holds(c, r, job))
        && (!job->is_whole_array || show_tasks(c, r, job, *value)) && events_job_panel(c, r, job, *value);
}

/* Only its logs need the agent, so the rest is read from one snapshot. */
static bool show_job(struct ctx *c, struct request *r)
{
    struct job job;
    json_t *value;
    bool is_described = db_begin_snapshot(c) && describe_job(c, r, &job, &value);

    db_end_snapshot(c);
    if (!is_described)
        return false;
    if (text_equal(job.state, "PENDING"))
        mirror_watch_job(job.base_id);
    return show_shared(c, r, &job, value) && reply_value(r, value);
}

/* For the heading of a page about it. */
static void name_job(struct request *r, const struct job *job)
{
    j_set(r->view, "job", OBJECT(r->c, {"id", J(job->label)}, {"name", J(job->name)}));
}

static bool find_log(struct ctx *c, struct request *r, struct job *job, bool *standard_error)
{
    const char *stream;

    if (!job_find(c, path_text(r, "id"), job) || !input_line(r, "stream", OPTIONAL, 20, &stream))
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
    name_job(r, &job);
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
    if (!j_get(file, "since"))
        return fail(c, E_NOT_FOUND, "This job has not started, so it has no log.");
    return reply_stream(r, "application/octet-stream", strrchr(j_text(file, "path"), '/') + 1, job_log_bytes, file);
}

static bool show_script(struct ctx *c, struct request *r)
{
    const char *script;
    struct job job;

    if (!job_find(c, path_text(r, "id"), &job) || !jobs_script(c, &job, &script))
        return false;
    name_job(r, &job);
    return reply_value(r, OBJECT(c, {"script", J(script)}));
}

/* A task that is cancelled before it starts has no page afterwards. */
static bool back_to_job(struct request *r, const struct job *job, const char *notice)
{
    struct job after;
    bool is_there = job_find(r->c, job->label, &after);

    recover(r->c);
    return reply_done(r, CONCAT(r->c, "/jobs/", is_there ? job->label : text_of_int(r->c, job->base_id)), notice);
}

static bool cancel_job(struct ctx *c, struct request *r)
{
    struct job job;

    return job_find(c, path_text(r, "id"), &job) && jobs_cancel(c, &job)
        && back_to_job(r, &job, "The job is cancelled.");
}

static bool hold_job(struct ctx *c, struct request *r)
{
    struct job job;

    return job_find(c, path_text(r, "id"), &job) && jobs_hold(c, &job, true)
        && back_to_job(r, &job, "The job is held.");
}

static bool release_job(struct ctx *c, struct request *r)
{
    struct job job;

    return job_find(c, path_text(r, "id"), &job) && jobs_hold(c, &job, false)
        && back_to_job(r, &job, "The job is released.");
}

static bool requeue_job(struct ctx *c, struct request *r)
{
    struct job job;

    return job_find(c, path_text(r, "id"), &job) && jobs_requeue(c, &job)
        && back_to_job(r, &job, "The job is back in the queue.");
}

static bool cancel_jobs(struct ctx *c, struct request *r)
{
    json_t *labels;
    int64_t count;

    return (input_flag(r, "mine") ? jobs_cancel_all_mine(c, &count)
                                  : input_list(r, "ids", &labels) && jobs_cancel_several(c, labels, &count))
        && reply_value(r, OBJECT(c, {"cancelled", J(count)}))
        && reply_done(r, list_address(r, "/jobs"), text_format(c, "Cancelled %s.", text_count(c, count, "job")));
}

static const struct route routes[] = {
    {GET, "/jobs", SIGNED_IN, list_jobs, "jobs/index", .searches_by = "q sort", .menu = "Jobs"},
    {POST, "/jobs/cancel", SIGNED_IN, cancel_jobs, .form = "/jobs", .scope = &jobs_scope, .pool = WAITS},
    {GET, "/jobs/:id", SIGNED_IN, show_job, "jobs/show", .pool = WAITS},
    {GET, "/jobs/:id/log", SIGNED_IN, show_log, "jobs/log", .pool = WAITS},
    {GET, "/jobs/:id/log/download", SIGNED_IN, download_log, "jobs/log", .pool = WAITS},
    {GET, "/jobs/:id/script", SIGNED_IN, show_script, "jobs/script", .pool = WAITS},
    {GET, "/jobs/:id/gpus", SIGNED_IN, show_gpus, "jobs/gpus", .pool = LONG},
    {GET, "/jobs/:id/details", SIGNED_IN, show_report, "jobs/details", .pool = WAITS},
    {GET, "/jobs/:id/edit", SIGNED_IN, show_edit_form, "jobs/edit", .is_page_only = true},
    {POST, "/jobs/:id/edit", SIGNED_IN, edit_job, .form = "/jobs/:id/edit", .scope = &jobs_scope, .pool = WAITS},
    {GET, "/jobs/:id/ask", SIGNED_IN, show_question_form, "jobs/ask", .is_page_only = true},
    {POST, "/jobs/:id/ask", SIGNED_IN, ask_question, .form = "/jobs/:id/ask", .is_page_only = true},
    {POST, "/jobs/:id/share", SIGNED_IN, share_log, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {DELETE, "/jobs/:id/share", SIGNED_IN, stop_sharing_log, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/:id/cancel", SIGNED_IN, cancel_job, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/:id/hold", SIGNED_IN, hold_job, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/:id/release", SIGNED_IN, release_job, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/:id/requeue", SIGNED_IN, requeue_job, .form = "/jobs/:id", .scope = &jobs_scope, .pool = WAITS},
    {0},
};

const struct feature jobs_feature = {
    .routes = routes, .request_kinds = REQUEST_KINDS(&question_kind), .scopes = SCOPES(&jobs_scope)};
