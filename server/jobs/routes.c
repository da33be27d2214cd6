#include "server/jobs/jobs.h"

#include "db/db.h"
#include "server/feature.h"
#include "server/jobs/historian.h"
#include "server/jobs/job_log.h"
#include "server/jobs/lister.h"
#include "server/jobs/mirror.h"
#include "server/jobs/poller.h"
#include "server/people/people.h"
#include "server/submit/submit.h"

#include <sys/param.h>

enum { TAIL_BYTES = 16 * 1024 };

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
    return jobs_show_contact(c, r) && jobs_list(c, &filter, &rows) && reply_list(r, rows);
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

    if (!jobs_find(c, path_text(r, "id"), &job) || !jobs_show_contact(c, r) || !jobs_warnings(c, job.label, &warnings))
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

static const struct route routes[] = {
    {GET, "/jobs", SIGNED_IN, list_jobs, "jobs/index", .menu = "Jobs"},
    {GET, "/jobs/:id", SIGNED_IN, show_job, "jobs/show", .pool = WAITS},
    {GET, "/jobs/:id/log", SIGNED_IN, show_log, "jobs/log", .pool = WAITS},
    {POST, "/jobs/:id/cancel", SIGNED_IN, cancel_job, .form = "/jobs/:id", .scope = SCOPE_JOBS, .pool = WAITS},
    {0},
};

static bool start(struct ctx *c)
{
    return mirror_start(c) && poller_open(c) && lister_open(c) && historian_open(c);
}

const struct feature jobs_feature = {
    .settings = history_settings, .routes = routes, .workers = WORKERS(&poller, &lister, &historian), .start = start};
