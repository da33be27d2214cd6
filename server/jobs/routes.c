#include "server/jobs/jobs.h"

#include "base/crypto.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/jobs/job_log.h"
#include "server/jobs/poller.h"
#include "server/jobs/submit.h"
#include "server/people/people.h"

#include <sys/param.h>

enum { TAIL_BYTES = 16 * 1024 };

static bool show_contact(struct ctx *c, struct request *r)
{
    json_t *contact;

    if (!jobs_contact(c, &contact))
        return false;
    j_set(r->view, "cluster", contact);
    return true;
}

static bool list_jobs(struct ctx *c, struct request *r)
{
    struct job_filter filter;
    struct person me;
    json_t *rows;

    if (!input_line(r, "user", OPTIONAL, 100, &filter.user) || !input_line(r, "group", OPTIONAL, 100, &filter.group)
        || !input_line(r, "state", OPTIONAL, 30, &filter.state) || !input_cursor(r, &filter.before)
        || !people_get(c, c->actor.id, &me))
        return false;

    /* The page opens on one's own jobs. The API filters only as it is told. */
    bool is_mine = !r->is_api && me.home && !input_flag(r, "all") && !*filter.user && !*filter.group;
    if (is_mine)
        filter.user = me.username;
    j_set(r->view, "is_mine", is_mine);
    j_set(r->view, "has_account", (bool)me.home);
    return show_contact(c, r) && jobs_list(c, &filter, &rows) && reply_list(r, rows);
}

static bool show_form(struct ctx *c, struct request *r)
{
    struct person me;
    json_t *groups;

    return people_me_on_cluster(c, &me) && show_contact(c, r)
        && db_rows(
               c,
               "SELECT name, name = ? AS is_chosen FROM member JOIN team ON team.id = team_id WHERE person_id = :me ORDER BY member.id",
               IN(input_bytes(r, "group").data), &groups)
        && reply_value(r, OBJECT(c, {"groups", J(groups)}, {"has_choice", J((bool)(json_array_size(groups) > 1))},
                                 {"home", J(me.home)}, {"once", J(secret_new(c))}));
}

static bool submit_job(struct ctx *c, struct request *r)
{
    const char *header = input_header(r, "idempotency-key");
    struct submission submission = {.once = header ? header : input_bytes(r, "once").data};
    struct job job;

    if (!input_verbatim(r, "script", MAX_SCRIPT_BYTES, &submission.script)
        || !input_line(r, "group", OPTIONAL, 100, &submission.group) || !jobs_submit(c, &submission))
        return false;

    const char *label = text_format(c, "%" PRId64, submission.job_id);
    bool is_mirrored = jobs_find(c, label, &job);
    json_t *value = is_mirrored ? job.value : OBJECT(c, {"id", J(label)});
    recover(c);
    j_set(value, "warnings", submission.warnings);
    return reply_created(r, value, is_mirrored ? text_format(c, "/jobs/%s", label) : "/jobs",
                         text_format(c, "Job %s is submitted. You will get an email when it ends.", label));
}

/* A log that cannot be read should not hide the job. */
static void show_log_tail(struct ctx *c, struct request *r, const struct job *job)
{
    json_t *chunk;

    if (job_log_read(c, job, false, -TAIL_BYTES, &chunk)) {
        j_set(chunk, "text", job_log_for_display(c, j_text(chunk, "text")));
        j_set(r->view, "log", chunk);
    } else {
        j_set(r->view, "log_problem", recover(c).message);
    }
    j_set(r->view, "has_error_log", (bool)!text_equal(job->output_path, job->error_path));
}

static bool show_job(struct ctx *c, struct request *r)
{
    json_t *warnings;
    struct job job;

    if (!jobs_find(c, path_text(r, "id"), &job) || !show_contact(c, r) || !jobs_warnings(c, job.label, &warnings))
        return false;
    if (job.is_mine) {
        j_set(job.value, "warnings", warnings);
        j_set(job.value, "output_path", job.output_path);
        j_set(job.value, "error_path", job.error_path);
    }
    if (job.is_mine && !r->is_api)
        show_log_tail(c, r, &job);
    j_set(r->view, "is_mine", job.is_mine);
    j_set(r->view, "can_cancel", (bool)(job.may_cancel && !job.is_over));
    return reply_value(r, job.value);
}

static bool show_log(struct ctx *c, struct request *r)
{
    int64_t offset = 0;
    const char *stream;
    struct job job;
    json_t *chunk;

    if (!jobs_find(c, path_text(r, "id"), &job) || !input_int(r, "offset", &offset)
        || !input_line(r, "stream", OPTIONAL, 20, &stream)
        || !(!*stream || text_has_word("output error", stream)
             || fail_field(c, "stream", "Stream must be output or error."))
        || !job_log_read(c, &job, text_equal(stream, "error"), offset, &chunk))
        return false;
    if (!r->is_api)
        j_set(r->view, "text", job_log_for_display(c, j_text(chunk, "text")));
    j_set(r->view, "job", job.value);
    j_set(r->view, "has_more", (bool)(j_int(chunk, "next_offset") < j_int(chunk, "size_bytes")));
    j_set(r->view, "last_offset", MAX(j_int(chunk, "size_bytes") - LOG_CHUNK_BYTES, 0));
    return reply_value(r, chunk);
}

static bool cancel_job(struct ctx *c, struct request *r)
{
    struct job job;

    return jobs_find(c, path_text(r, "id"), &job) && jobs_cancel(c, &job)
        && reply_done(r, text_format(c, "/jobs/%s", job.label), "The job is cancelled.");
}

static bool start(struct ctx *c)
{
    return submissions_recover(c) && poller_open(c);
}

static const struct route routes[] = {
    {GET, "/jobs", SIGNED_IN, list_jobs, "jobs/index", .menu = "Jobs"},
    {GET, "/jobs/new", SIGNED_IN, show_form, "jobs/new", .is_page_only = true},
    {POST, "/jobs", SIGNED_IN, submit_job, .form = "/jobs/new", .scope = SCOPE_JOBS, .pool = WAITS},
    {GET, "/jobs/:id", SIGNED_IN, show_job, "jobs/show", .pool = WAITS},
    {GET, "/jobs/:id/log", SIGNED_IN, show_log, "jobs/log", .pool = WAITS},
    {POST, "/jobs/:id/cancel", SIGNED_IN, cancel_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {0},
};

const struct feature jobs_feature = {.routes = routes, .workers = WORKERS(&poller, &announcer), .start = start};
