#include "server/submit/submit.h"

#include "base/crypto.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/jobs/jobs.h"
#include "server/people/people.h"

static bool show_form(struct ctx *c, struct request *r)
{
    struct person me;
    json_t *groups;

    return people_me_on_cluster(c, &me) && jobs_show_contact(c, r)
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

static const struct route routes[] = {
    {GET, "/jobs/new", SIGNED_IN, show_form, "submit/new", .is_page_only = true},
    {POST, "/jobs", SIGNED_IN, submit_job, .form = "/jobs/new", .scope = SCOPE_JOBS, .pool = WAITS},
    {0},
};

const struct feature submit_feature = {.routes = routes, .start = submissions_recover};
