#include "base/crypto.h"
#include "server/core/mirror/jobs.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/feature.h"
#include "server/features/fairshare/fairshare.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/form.h"
#include "server/features/submit/limits.h"
#include "server/features/submit/lost.h"
#include "server/features/submit/plan.h"
#include "server/features/submit/setup.h"
#include "server/features/submit/submit.h"
#include "server/features/submit/task.h"
#include "server/features/submit/templates.h"
#include "slurm/directives.h"

#include <sys/param.h>

static const char example[] = "#!/bin/bash\n#SBATCH --job-name=hello\n#SBATCH --gpus=1\n#SBATCH --time=10:00\n\n"
                              "echo \"Hello from $(hostname), with GPU $CUDA_VISIBLE_DEVICES\"\n";

/* Fills r->view for the page submit/new. */
static bool show_editor(struct ctx *c, struct request *r, const char *script)
{
    const char *once = input_bytes(r, "once").data, *setup;
    json_t *templates, *places, *lost;

    if (!plan_offer_home_and_groups(c, r) || !mirror_show_contact(c, r) || !setup_of_mine(c, &setup)
        || !job_templates_list(c, &templates) || !job_templates_places(c, input_bytes(r, "shared_with").data, &places)
        || !lost_of_mine(c, &lost))
        return false;
    j_set(r->view, "open_values", open_names(c, script));
    j_set(r->view, "has_return", (bool)strchr(directives_mend(c, script), '\r'));
    /* A form that is shown again keeps its key, so that a job whose fate is unknown is not sent twice. */
    json_object_update(r->view,
                       OBJECT(c, {"script", J(script)}, {"setup", J(setup)}, {"templates", J(templates)},
                              {"places", J(places)}, {"lost", J(lost)}, {"once", J(*once ? once : secret_new(c))}));
    return true;
}

static bool first_draft(struct ctx *c, struct request *r, const char **script)
{
    const char *from, *tasks;
    int64_t template_id = 0;
    json_t *template;

    if (!input_line(r, "from", OPTIONAL, 40, &from) || !input_line(r, "array", OPTIONAL, 8000, &tasks)
        || !input_int(r, "template", &template_id))
        return false;
    if (template_id) {
        if (!job_templates_find(c, template_id, &template))
            return false;
        *script = j_text(template, "script");
        form_fill(r, OBJECT(c, {"folder", J(j_text(template, "folder"))}));
        if (j_bool(template, "can_change")) /* so that saving it again changes it */
            form_fill(
                r, OBJECT(c, {"name", J(j_text(template, "name"))}, {"replace", J("on")},
                          {"shared_with", J(j_text(template, "group") ? CONCAT(c, "group:", j_text(template, "group"))
                                                                      : j_text(template, "scope"))}));
    } else if (*from) {
        if (!script_from_job(c, from, tasks, r->view))
            return false;
        *script = j_text(r->view, "script");
    } else {
        *script = input_body(r).size ? script_as_sent(r) : example;
    }
    return true;
}

static bool show_new_job(struct ctx *c, struct request *r)
{
    const char *script;

    return first_draft(c, r, &script) && show_editor(c, r, script) && show_page(c, r);
}

static bool input_submission(struct request *r, struct source *source, struct submission *submission)
{
    const char *header = input_header(r, "idempotency-key");

    input_accept(r, "once");
    submission->once = header ? header : input_bytes(r, "once").data;
    submission->skips_setup = input_flag(r, "skip_setup");
    input_accept(r, "env");
    if (!input_line(r, "folder", OPTIONAL, 1000, &submission->folder)
        || (r->is_api && !input_script_path(r, submission, &source->text)) || !input_source(r, source, submission))
        return false;
    submission->must_fit = source->task != NULL; /* sbatch has no verdict on a dstack task */
    return input_line(r, "group", OPTIONAL, 100, &submission->group)
        && (!r->is_api || input_command_line(r, submission, source->task));
}

static bool add_standing(struct ctx *c, const struct plan *plan, json_t *preview)
{
    const struct sbatch_needs *needs = &plan->needs;
    struct planned_job job = {
        .partition = text_split(c, or_empty(plan->partition), ',')[0],
        .qos = j_text(plan->job.options, "qos") ? j_text(plan->job.options, "qos") : "normal",
        .gpu_type = or_empty(text_is_empty(needs->gpu_type) ? plan->gpu_type : needs->gpu_type),
        .resources = {j_int(preview, "cpus"), j_int(preview, "node_count"), needs->memory_mib << 20,
                      j_int(preview, "gpus")},
        .seconds = plan->limit_seconds,
        .tasks = MAX(needs->array_tasks, 1),
    };
    json_t *effect;

    if (!fairshare_effect_of(c, plan->group, &job, &effect))
        return false;
    j_set(preview, "standing", effect);
    return true;
}

/* It never reads the open values, so it cannot show them. */
static bool preview(struct ctx *c, struct request *r, const char *script)
{
    struct source source = {script};
    struct submission submission = {0};
    struct plan plan;
    json_t *extras = j_object(c);

    if (!input_submission(r, &source, &submission) || !source_preview(r, &source, &submission, extras)
        || !plan_read(c, &submission, &plan) || !plan_finish(c, &plan) || !plan_foresee(c, &plan))
        return source_blame(c, &source);

    json_t *value = plan_describe(c, &plan);
    json_object_update(value, extras);
    return add_standing(c, &plan, value) && (r->is_api || show_editor(c, r, source.text)) && reply_value(r, value);
}

static bool preview_script(struct ctx *c, struct request *r)
{
    return preview(c, r, NULL);
}

static bool show_fields(struct ctx *c, struct request *r)
{
    return plan_offer_home_and_groups(c, r) && mirror_show_contact(c, r) && plan_offer(c, r, "") && show_page(c, r);
}

static bool preview_fields(struct ctx *c, struct request *r)
{
    const char *script;

    return (script_from_fields(r, &script) && preview(c, r, script)) || script_blame_fields(r);
}

static bool reply_with_app(struct ctx *c, struct request *r, json_t *job, json_t *app)
{
    int64_t warnings = (int64_t)json_array_size(j_get(job, "warnings"));

    j_set(job, "started_app", app);
    return reply_created(r, job, text_format(c, "/apps/%" PRId64, j_int(app, "id")),
                         warnings ? text_format(c, "It is submitted, with %s on the page of job %s.",
                                                text_count(c, warnings, "warning"), j_text(job, "id"))
                                  : NULL);
}

static bool submit_job(struct ctx *c, struct request *r)
{
    struct submission submission = {0};
    struct source source = {0};
    struct job job;
    json_t *app;

    if (!input_submission(r, &source, &submission) || !source_submit(r, &source, &submission, &app))
        return source_blame(c, &source);

    const char *label = text_of_int(c, submission.job_id);
    json_t *value = j_object(c);
    bool is_mirrored = job_find(c, label, &job) && job_to_json(c, &job, &value);
    recover(c);
    j_set(value, "id", label);
    j_set(value, "warnings", submission.warnings);
    if (app)
        return reply_with_app(c, r, value, app);
    return reply_created(r, value, is_mirrored ? text_format(c, "/jobs/%s", label) : "/jobs",
                         text_format(c,
                                     submission.is_repeat ? "This was sent before, as job %s, and was not sent again."
                                                          : "Job %s is submitted.",
                                     label));
}

static const struct route routes[] = {
    {GET, "/jobs/new", SIGNED_IN, show_new_job, "submit/new", .pool = WAITS, .is_page_only = true},
    {POST, "/jobs", SIGNED_IN, submit_job, .form = "/jobs/new", .scope = &jobs_scope, .pool = WAITS},
    {POST, "/jobs/preview", SIGNED_IN, preview_script, "submit/new", .changes_nothing = true, .form = "/jobs/new",
     .scope = &jobs_scope, .pool = WAITS},
    {GET, "/jobs/form", SIGNED_IN, show_fields, "submit/fields", .is_page_only = true},
    {POST, "/jobs/form", SIGNED_IN, preview_fields, "submit/new", .changes_nothing = true, .form = "/jobs/form",
     .pool = WAITS, .is_page_only = true},
    {GET, "/jobs/limits", SIGNED_IN, show_my_limits, "submit/limits", .pool = WAITS},
    {GET, "/jobs/setup", SIGNED_IN, show_setup, "submit/setup"},
    {POST, "/jobs/setup", SIGNED_IN, save_setup, .form = "/jobs/setup", .scope = &jobs_scope},
    {GET, "/jobs/templates", SIGNED_IN, list_job_templates, "submit/templates"},
    {POST, "/jobs/templates", SIGNED_IN, save_job_template, .form = "/jobs/templates", .scope = &jobs_scope},
    {GET, "/jobs/templates/:id", SIGNED_IN, show_job_template, "submit/template"},
    {DELETE, "/jobs/templates/:id", SIGNED_IN, remove_job_template, .scope = &jobs_scope},
    {0},
};

static bool add_warnings(struct ctx *c, struct request *r, const struct job *job, json_t *value)
{
    json_t *warnings;

    if (!job->details->is_mine)
        return true;
    if (!jobs_warnings(c, job->label, &warnings))
        return false;
    j_set(value, "warnings", warnings);
    return true;
}

/* So that the form soon offers what the new association allows. */
static bool follow_member(struct ctx *c, int64_t team_id, int64_t person_id, enum member_change change)
{
    if (change == ASSOCIATION_MADE)
        mirror_reread_limits();
    return true;
}

const struct feature submit_feature = {
    .settings = plan_settings,
    .routes = routes,
    .workers = WORKERS(&lost_finder),
    .retention = &(const struct retention){&submissions_kept_seconds, submissions_prune},
    .start = lost_recover,
    .member_changed = follow_member,
    .job_panel = add_warnings,
};
