/* The form for a sweep, its preview, and sending it. */
#include "server/features/sweeps/handlers.h"

#include "base/crypto.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/features/submit/submit.h"
#include "server/features/sweeps/grid.h"
#include "server/features/sweeps/script.h"
#include "server/features/sweeps/sweep.h"
#include "slurm/directives.h"
#include "slurm/sbatch.h"

#include <sys/param.h>

enum { PREVIEW_TASKS = 5 };

static const char example_grid[] = "LR=0.1,0.01,0.001\nSEED=1..2\n";
static const char example_script[] = "#!/bin/bash\n#SBATCH --job-name=sweep\n#SBATCH --gpus=1\n#SBATCH --time=10:00\n\n"
                                     "echo \"Training with the rate $LR and the seed $SEED\"\n"
                                     "echo \"{\\\"loss\\\": 0.$RANDOM}\" >\"$SWEEP_RESULT\"\n";

struct draft {
    struct submission submission;
    struct sbatch_job header; /* before the grid was added */
    json_t *grid;
    const char *folder; /* where the tasks start */
};

static bool fill_from_sweep(struct ctx *c, struct request *r, int64_t id, json_t *editor)
{
    struct sweep sweep;

    if (!sweep_find(c, id, &sweep) || !script_from_job(c, text_of_int(c, id), "", editor))
        return false;
    struct sbatch_job header;
    const char *script = j_text(editor, "script"), *limit = NULL;
    if (sbatch_read(c, script, &header))
        limit = strchr(or_empty(j_text(header.options, "array")), '%');
    recover(c); /* it can be mended in the form */
    form_fill(r, OBJECT(c, {"grid", J(grid_to_text(c, sweep.grid))}, {"folder", J(j_text(editor, "folder"))},
                        {"group", J(j_text(editor, "group"))}, {"at_once", J(limit ? limit + 1 : NULL)}));
    j_set(editor, "script", sweep_script_remove_grid(c, script));
    return true;
}

/* Fills r->view for the page sweeps/new. A form that is shown again keeps its key, so that it is not sent twice. */
static bool show_editor(struct ctx *c, struct request *r)
{
    json_t *editor = OBJECT(c, {"script", J(input_body(r).size ? script_as_sent(r) : example_script)});
    const char *once = input_bytes(r, "once").data;
    int64_t from = 0;

    if (!plan_offer_home_and_groups(c, r) || !mirror_show_contact(c, r) || !input_int(r, "from", &from)
        || (from && !fill_from_sweep(c, r, from, editor)))
        return false;
    if (!input_body(r).size)
        form_fill(r, OBJECT(c, {"grid", J(example_grid)}));
    json_object_update(
        r->view, OBJECT(c, {"script", J(j_text(editor, "script"))}, {"sweep_once", J(*once ? once : secret_new(c))}));
    return true;
}

bool show_new_sweep(struct ctx *c, struct request *r)
{
    return show_editor(c, r) && show_page(c, r);
}

/* The API also takes it as an object. */
static bool input_grid(struct request *r, json_t **grid)
{
    struct bytes body = input_body(r);
    size_t mark = text_starts(body.data, "\uFEFF") ? strlen("\uFEFF") : 0;
    struct ctx *c = r->c;
    json_t *all = NULL;
    const char *text;

    if (r->is_api && !j_parse(c, (struct bytes){body.data + mark, body.size - mark}, &all))
        recover(c); /* it is a form */
    input_accept(r, "grid");
    if (json_is_array(j_get(all, "grid")))
        return fail_field(c, "grid", "Grid must be text, or an object with a list of values for each name.");
    if (json_is_object(j_get(all, "grid")))
        return grid_from_json(c, j_get(all, "grid"), grid);
    return input_lines(r, "grid", OPTIONAL, MOST_GRID_BYTES, &text) && grid_from_text(c, text, grid);
}

static bool read_header(struct ctx *c, struct draft *draft, const char *field)
{
    if (!sbatch_read(c, draft->submission.script, &draft->header))
        return blame_field(c, field);
    if (draft->header.next)
        return fail_field(c, field, "Slurm cannot make an array of a heterogeneous job, so it cannot be a sweep.");
    return !j_get(draft->header.options, "array")
        || fail_field(c, field, "Leave out --array: the grid decides the tasks. To limit how many run at once, use %s.",
                      text_equal(field, "options") ? "--at-once, or in the API at_once" : "\"Most tasks at once\"");
}

static bool input_script_and_options(struct request *r, struct draft *draft)
{
    struct submission *submission = &draft->submission;
    const char *script = NULL;
    struct ctx *c = r->c;

    if ((r->is_api && !input_script_path(r, submission, &script)) || (!script && !input_script(r, &script)))
        return false;
    submission->script = sweep_script_for_shell(c, sweep_script_remove_grid(c, directives_mend(c, script)));
    return read_header(c, draft, "script")
        && (!r->is_api || (input_command_line(r, submission, false) && read_header(c, draft, "options")));
}

static bool input_environment(struct request *r, struct draft *draft)
{
    const char *name;
    json_t *value;

    input_accept(r, "env");
    if (!input_open_values(r, j_array(r->c), true, &draft->submission.environment))
        return false;
    json_object_foreach (draft->submission.environment, name, value)
        if (json_object_get(draft->grid, name))
            return fail_field(r->c, "env", "%s is in the grid too. Give it only once.", name);
    return true;
}

static const char *working_directory(struct ctx *c, const struct draft *draft, const char *home)
{
    const char *folder = draft->submission.folder;

    if (text_equal(folder, "~") || text_starts(folder, "~/"))
        folder = CONCAT(c, home, folder + 1);
    else if (*folder != '/')
        folder = *folder ? CONCAT(c, home, "/", folder) : home;
    char *path = text_copy(c, sbatch_path(c, &draft->header, &(struct sbatch_shell){folder}, "chdir"));
    while (text_ends(path, "/") || text_ends(path, "/."))
        *strrchr(path, '/') = '\0';
    return path;
}

static bool names_each_task(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at, '%')) && *(at += 1 + strspn(at + 1, DIGITS)); at++)
        if (strchr("ajJ", *at))
            return true;
    return false;
}

static json_t *warn_of_shared_logs(struct ctx *c, const struct sbatch_job *header)
{
    static const char *const streams[] = {"output", "error"};
    json_t *warnings = j_array(c);

    for (size_t i = 0; i < COUNT(streams); i++) {
        const char *pattern = j_text(header->options, streams[i]);

        if (pattern && !names_each_task(pattern) && !text_has_word("/dev/null none", pattern))
            j_push(warnings, text_format(c,
                                         "%s names one file for every task, so each overwrites the others' log. Put "
                                         "%%A_%%a in it.",
                                         sbatch_cite(c, header, streams[i])));
    }
    return warnings;
}

static bool input_draft(struct request *r, struct draft *draft)
{
    const char *key = input_header(r, "idempotency-key");
    struct submission *submission = &draft->submission;
    struct ctx *c = r->c;
    int64_t at_once = 0;
    struct person me;

    input_accept(r, "once");
    *draft =
        (struct draft){{.once = key ? key : input_bytes(r, "once").data, .skips_setup = input_flag(r, "skip_setup")}};
    if (!people_me_on_cluster(c, &me) || !input_grid(r, &draft->grid) || !input_int(r, "at_once", &at_once)
        || !input_line(r, "folder", OPTIONAL, 1000, &submission->folder)
        || !input_line(r, "group", OPTIONAL, 100, &submission->group) || !input_script_and_options(r, draft)
        || !input_environment(r, draft))
        return false;
    if (!at_once && input_bytes(r, "at_once").size)
        return fail_field(c, "at_once", "At least one task must run at once. For no limit, leave it empty.");
    draft->folder = working_directory(c, draft, me.home);
    submission->file_name = text_is_empty(submission->file_name) ? "sweep" : submission->file_name;
    submission->notes = warn_of_shared_logs(c, &draft->header);
    submission->script =
        sweep_script_add_grid(c, submission->script, draft->grid, MIN(at_once, MOST_TASKS), draft->folder);
    return true;
}

static json_t *first_tasks(struct ctx *c, json_t *grid)
{
    json_t *lines = j_array(c), *value;
    const char *name;

    for (int64_t index = 0; index < MIN(grid_task_count(grid), PREVIEW_TASKS); index++) {
        json_t *values = grid_values(c, grid, index), *pairs = j_array(c);

        json_object_foreach (values, name, value)
            j_push(pairs, CONCAT(c, name, "=", json_string_value(value)));
        j_push(lines, j_join(c, pairs, "  "));
    }
    return lines;
}

bool preview_sweep(struct ctx *c, struct request *r)
{
    struct draft draft;

    if (!input_draft(r, &draft) || (!r->is_api && !show_editor(c, r)))
        return false;
    int64_t tasks = grid_task_count(draft.grid), gpus = sbatch_needs(c, &draft.header).gpus;
    int64_t minutes = j_int(draft.header.options, "time");
    json_t *value =
        OBJECT(c, {"task_count", J(tasks)}, {"gpus", J(gpus)}, {"gpu_hours", json_null()}, {"folder", J(draft.folder)},
               {"generated_script", J(draft.submission.script)}, {"warnings", J(draft.header.warnings)});
    if (minutes || !gpus)
        j_set(value, "gpu_hours", (double)tasks * (double)gpus * (double)minutes / 60);
    json_array_extend(draft.header.warnings, draft.submission.notes);
    j_set(r->view, "first_tasks", first_tasks(c, draft.grid));
    j_set(r->view, "other_tasks", MAX(tasks - PREVIEW_TASKS, 0));
    return reply_value(r, value);
}

/* The user wrote no --array, so Slurm's word for it would not help them. */
static bool explain_refusal(struct ctx *c, json_t *grid)
{
    if (c->error.code != E_INVALID || !strcasestr(c->error.message, "Invalid job array"))
        return false;
    recover(c);
    return fail_field(c, "grid",
                      "The grid has %" PRId64 " tasks, which is more than Slurm's MaxArraySize or "
                      "max_array_tasks allows here. Split it into smaller sweeps.",
                      grid_task_count(grid));
}

bool start_sweep(struct ctx *c, struct request *r)
{
    struct draft draft;

    if (!input_draft(r, &draft))
        return false;
    if (!jobs_submit(c, &draft.submission))
        return explain_refusal(c, draft.grid);

    const char *id = text_of_int(c, draft.submission.job_id), *name = j_text(draft.header.options, "job-name");
    struct sweep sweep = {draft.submission.job_id, .name = name ? name : draft.submission.file_name, .grid = draft.grid,
                          .result_folder = CONCAT(c, draft.folder, RESULT_FOLDER_PREFIX, id)};
    if (!sweep_record(c, &sweep))
        return reword(c, "Slurm has the array as %s, but the portal could not record its grid. %s", id,
                      c->error.message);
    return reply_created(
        r,
        OBJECT(c, {"id", J(id)}, {"name", J(sweep.name)}, {"task_count", J(grid_task_count(draft.grid))},
               {"result_folder", J(sweep.result_folder)}, {"warnings", J(draft.submission.warnings)}),
        CONCAT(c, "/jobs/sweeps/", id),
        text_format(c,
                    draft.submission.is_repeat ? "This was sent before, as sweep %s, and was not sent again."
                                               : "Sweep %s is submitted.",
                    id));
}
