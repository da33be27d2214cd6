#include "server/features/jobs/sharing.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

/* What is said of an array or a heterogeneous job holds for its tasks and parts. */
bool job_sharing(struct ctx *c, const struct job *job, struct job_sharing *sharing)
{
    bool is_in_group;

    if (!db_one(
            c,
            "SELECT max(request_id = 0), max(iif(request.state = 'pending' AND (:admin OR person_id = :me), request_id, 0)),"
            " :account IN my_account FROM job_share LEFT JOIN request ON request.id = request_id"
            " WHERE username = :user AND label IN (:label, CAST(:base_id AS TEXT))"
            " AND job_share.created_at >= :submitted_at",
            IN(job->account, job->user, job->label, job->base_id, job->submitted_at),
            OUT(&sharing->is_with_group, &sharing->question_id, &is_in_group)))
        return false;
    sharing->may_read_script = job->details->is_mine || sharing->question_id;
    sharing->may_read_log = sharing->may_read_script || (sharing->is_with_group && is_in_group);
    return true;
}

static bool find_own(struct ctx *c, const char *label, struct job *job)
{
    return job_find(c, label, job)
        && (job->details->is_mine || fail(c, E_FORBIDDEN, "Only %s can share this job.", job->user));
}

/* Slurm's clock may be a little ahead of ours. */
static bool add_share(struct ctx *c, const struct job *job, int64_t request_id)
{
    return db_run(c, "REPLACE INTO job_share VALUES (:user, :label, :request_id, max(:now, :submitted_at))",
                  IN(job->user, job->label, request_id, job->submitted_at))
        && audit(c, "job.shared", CONCAT(c, "job ", job->label),
                 request_id ? "log and script, with the admins" : CONCAT(c, "log, with ", job->account));
}

bool share_log(struct ctx *c, struct request *r)
{
    struct job job;

    return find_own(c, path_text(r, "id"), &job) && tx_begin(c) && tx_end(c, add_share(c, &job, 0))
        && reply_done(r, CONCAT(c, "/jobs/", job.label),
                      CONCAT(c, "The members of ", job.account, " can read this log."));
}

static bool remove_share(struct ctx *c, const struct job *job)
{
    return db_run(c,
                  "DELETE FROM job_share WHERE username = :user AND request_id = 0"
                  " AND (label IN (:label, CAST(:base_id AS TEXT)) OR label GLOB :label || '[_+]*')",
                  IN(job->user, job->label, job->base_id))
        && audit(c, "job.unshared", CONCAT(c, "job ", job->label), NULL);
}

bool stop_sharing_log(struct ctx *c, struct request *r)
{
    struct job job;

    return find_own(c, path_text(r, "id"), &job) && tx_begin(c) && tx_end(c, remove_share(c, &job))
        && reply_done(r, CONCAT(c, "/jobs/", job.label), "Your group can no longer read this log.");
}

static bool read_question(struct ctx *c, struct request *r, struct request_row *request)
{
    const char *label;
    struct job job;

    if (!input_line(r, "job", REQUIRED, 30, &label) || !find_own(c, label, &job))
        return false;
    request->summary = CONCAT(c, "A question about job ", job.label);
    request->details = OBJECT(c, {"job", J(job.label)});
    return true;
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    struct job job;

    return find_own(c, j_text(request->details, "job"), &job) && add_share(c, &job, request->id);
}

/* A restore or a requeue ends the share, and leaves the question open. */
static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    struct job_sharing sharing;
    struct job job;

    if (!job_find(c, j_text(request->details, "job"), &job) || !job_sharing(c, &job, &sharing))
        return recover_from(c, E_NOT_FOUND);
    j_set(r->view, "is_shared", (bool)sharing.question_id);
    return true;
}

static bool closed(struct ctx *c, const struct request_row *request)
{
    const char *label = j_text(request->details, "job"), *answer;

    return db_one(c,
                  "SELECT max(text || char(10, 10)) FROM comment JOIN request ON request.id = request_id"
                  " WHERE comment.id = (SELECT max(id) FROM comment WHERE request_id = ?)"
                  " AND comment.person_id = decider_id AND comment.created_at >= decided_at - 1",
                  IN(request->id), OUT(&answer))
        && message_person(c, request->person_id, text_format(c, "Your question about job %s is closed", label),
                          CONCAT(c, or_empty(answer),
                                 "The question is closed, and no longer shares the job's log and script.\n\n",
                                 site_link(c, "%s", requests_path(c, request))));
}

const struct request_kind question_kind = {"question",          (const struct request_step[]){{0}},
                                           .is_question = true, .read = read_question,
                                           .opened = opened,    .show = show,
                                           .applied = closed};

bool show_question_form(struct ctx *c, struct request *r)
{
    struct job job;

    return find_own(c, path_text(r, "id"), &job)
        && reply_value(r, OBJECT(c, {"id", J(job.label)}, {"name", J(job.name)}));
}

bool ask_question(struct ctx *c, struct request *r)
{
    return requests_create(c, r, &question_kind);
}
