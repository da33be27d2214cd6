#include "server/features/submit/task.h"

#include "base/config.h"
#include "db/db.h"
#include "slurm/spank.h"

/* The word keeps the field out of any page that is shown again. */
#define VALUE_FIELD "password.%s"

enum { MAX_VALUE_BYTES = 16 * 1024 };

struct dstack_site task_site;
static const struct app_starter *app_starter;

void submit_start_apps_with(const struct app_starter *starter)
{
    app_starter = starter;
}

bool setting_containers(struct ctx *c, const char *value, void *target)
{
    spank_confirm_plugin(value);
    return (text_has_word("none apptainer singularity pyxis", value)
            || fail(c, E_INVALID, "must be none, apptainer, singularity or pyxis"))
        && setting_text(c, value, target);
}

bool setting_gpu_memory(struct ctx *c, const char *value, void *target)
{
    json_t *sizes = *(json_t **)target = j_object(c);

    for (char **item = text_split(c, text_lower(c, value), ' '); *item; item++) {
        char **sides = text_split(c, *item, '=');
        int64_t gigabytes;

        if (!**item)
            continue;
        if (!sides[1] || sides[2] || strlen(sides[1]) > 5 || !text_to_int(sides[1], &gigabytes))
            return fail(c, E_INVALID, "must be Slurm's types of GPU with their gigabytes, such as a100=80 l4=24");
        j_set(sizes, sides[0], gigabytes << 10);
    }
    return true;
}

static bool input_text(struct request *r, struct source *source)
{
    const char *none;

    /* A task that is sent as an object has no bytes, and input_line refuses it. */
    if (!input_bytes(r, "dstack").size)
        return input_line(r, "dstack", OPTIONAL, 0, &none) && input_script(r, &source->text);
    source->field = "dstack";
    if (input_bytes(r, "script").size || input_bytes(r, "file").size)
        return fail_field(r->c, "dstack", "Send either a script or a dstack task, not both.");
    return input_verbatim(r, "dstack", MAX_SCRIPT_BYTES, &source->text);
}

/* The error is in the task's terms already. */
static bool blame_task(struct ctx *c, struct source *source)
{
    source->task = NULL;
    return blame_field(c, source->field);
}

/* A shared folder comes before a project's directory of the same name. Scratch has no name of its own. */
static bool read_site(struct ctx *c, struct dstack_site *site)
{
    json_t *rows, *row;
    size_t i;

    *site = task_site;
    site->folders = j_object(c);
    if (!db_rows(c,
                 "SELECT iif(kind = 'scratch', kind, name) AS name, path FROM my_site_space UNION ALL SELECT name, path"
                 " FROM space_status WHERE kind = 'folder' AND state = 'open' AND is_mine AND path IS NOT NULL",
                 IN(), &rows))
        return false;
    json_array_foreach (rows, i, row)
        j_set(site->folders, j_text(row, "name"), j_text(row, "path"));
    return cluster_nodes(c, "", &site->nodes) && cluster_partitions(c, "", &site->partitions)
        && (site->nodes.count
            || fail(c, E_UNAVAILABLE, "The portal has not read the cluster's nodes yet, so nothing was done."));
}

bool input_source(struct request *r, struct source *source, struct submission *submission)
{
    struct ctx *c = r->c;
    struct dstack_site site;
    json_t *arguments = NULL;

    source->field = "script";
    if (!source->text && !input_text(r, source))
        return false;
    submission->script = source->text;
    if (!text_equal(source->field, "dstack") && !dstack_is_task(c, source->text))
        return true;
    if (r->is_api && !input_list(r, "arguments", &arguments))
        return false;
    source->task = NEW(c, struct dstack_task, 1);
    if (!dstack_read_with(c, source->text, arguments, source->task))
        return blame_task(c, source);
    submission->notes = source->task->warnings;
    submission->has_arguments_inside = source->task->takes_arguments;
    if (!read_site(c, &site))
        return false;
    if (source->task->type == DSTACK_TASK)
        return dstack_script(c, source->task, &site, &submission->script) || blame_task(c, source);
    source->app = NEW(c, struct app_order, 1);
    if (!app_starter)
        return fail_field(c, source->field, "This portal starts no apps, which a %s would be.",
                          dstack_type_name(source->task));
    if (submission->skips_setup)
        j_push(submission->notes, "Your set-up lines run all the same, as they do for every app.");
    return dstack_app(c, source->task, &site, source->app) || blame_task(c, source);
}

bool source_preview(struct request *r, const struct source *source, struct submission *submission, json_t *extras)
{
    const struct dstack_task *task = source->task;
    struct ctx *c = r->c;
    const char *log;

    input_accept(r, "has_files");
    j_set(extras, "dstack_type", task ? dstack_type_name(task) : NULL);
    j_set(extras, "generated_script", !task ? NULL : source->app ? source->app->setup : submission->script);
    j_set(extras, "open_values", task ? task->open_names : open_names(c, submission->script));
    j_set(extras, "local_files", task ? dstack_local_files(c, task) : j_array(c));
    j_set(extras, "working_folder", task ? dstack_working_folder(c, task) : NULL);
    if (!source->app)
        return true;
    j_set(r->view, "is_app", YES);
    if (!app_starter->describe(c, source->app, submission, &log))
        return false;
    j_set(extras, "output_path", log);
    return true;
}

bool source_blame(struct ctx *c, const struct source *source)
{
    if (!text_equal(c->error.field, "script"))
        return false;
    c->error.field = source->field;
    return source->task && reword(c, "%s", dstack_retell(c, source->task, c->error.message));
}

json_t *open_names(struct ctx *c, const char *text)
{
    const char *line = strstr(text, "\n" OPEN_VALUES_LINE);
    json_t *names = j_array(c);
    struct dstack_task task;

    if (dstack_is_task(c, text)) {
        if (dstack_read(c, text, &task))
            return task.open_names;
        recover(c);
    } else if (line) {
        line += strlen("\n" OPEN_VALUES_LINE);
        for (char **name = text_split(c, text_from(c, line, strcspn(line, "\r\n")), ' '); *name; name++)
            if (dstack_may_be_open(*name) && !j_includes(names, *name) && json_array_size(names) < MAX_OPEN_VALUES)
                j_push(names, *name);
    }
    return names;
}

/* The API's `env`, an object. */
static bool read_env(struct request *r, const json_t *names, bool takes_others, json_t *environment)
{
    struct bytes body = input_body(r);
    size_t mark = text_starts(body.data, "\uFEFF") ? 3 : 0;
    struct ctx *c = r->c;
    json_t *all, *value;
    const char *name;

    if (!j_parse(c, (struct bytes){body.data + mark, body.size - mark}, &all))
        return recover_from(c, E_MALFORMED); /* it is a form or a file */

    json_t *given = j_get(all, "env");
    if (given && !json_is_object(given) && !json_is_null(given))
        return fail_field(c, "env", "Env must be an object of names and values.");
    json_object_foreach (given, name, value) {
        if (takes_others && (!dstack_may_be_open(name) || json_string_length(value) > MAX_VALUE_BYTES))
            return fail_field(
                c, "env",
                "%.60s must be a variable's name that does not begin with SLURM or DSTACK_, with a value of at most %d KiB.",
                name, MAX_VALUE_BYTES >> 10);
        if (!takes_others && !j_includes(names, name))
            return fail_field(c, "env", "%.60s is not a value that this job leaves open.", name);
        if (!json_is_string(value))
            return fail_field(c, "env", "The value of %s must be a string.", name);
        j_set(environment, name, value);
    }
    return true;
}

bool input_open_values(struct request *r, const json_t *names, bool takes_others, json_t **environment)
{
    struct ctx *c = r->c;
    json_t *missing = j_array(c), *each;
    size_t i;

    *environment = j_object(c);
    if (r->is_api && input_body(r).size && !read_env(r, names, takes_others, *environment))
        return false;
    json_array_foreach (names, i, each) {
        const char *name = json_string_value(each);
        struct bytes typed = input_bytes(r, text_format(c, VALUE_FIELD, name));

        if (!text_is_utf8(typed.data, typed.size))
            return fail_field(c, "env", "The value of %s must be UTF-8 text without NUL bytes.", name);
        if (typed.size)
            j_set(*environment, name, typed.data);
        if (!json_object_get(*environment, name))
            j_push(missing, name);
        if (json_string_length(json_object_get(*environment, name)) > MAX_VALUE_BYTES)
            return fail_field(c, "env", "The value of %s may be at most %d KiB long.", name, MAX_VALUE_BYTES >> 10);
    }
    return !json_array_size(missing)
        || fail_field(c, "env", "This job needs a value for %s. Give %s %s.", j_join(c, missing, ", "),
                      json_array_size(missing) == 1 ? "it" : "them", r->is_api ? "in env" : "below, and submit again");
}

static bool check_has_files(struct request *r, const struct source *source, const struct submission *submission)
{
    json_t *files = source->task ? dstack_local_files(r->c, source->task) : NULL;
    bool has_files = input_flag(r, "has_files");

    if (!json_array_size(files))
        return true;
    if (!has_files)
        return fail_field(r->c, source->field,
                          "This needs %.200s from your own machine, which only the client can send. Run it there with: "
                          "gate apply -f FILE",
                          j_text(json_array_get(files, 0), "local_path"));
    return *submission->folder || fail_field(r->c, "folder", "Name the folder that has the files.");
}

/* An app's job was sent without them. Its page then shows them, as any job's does. */
static bool keep_notes(struct ctx *c, struct submission *submission)
{
    json_t *earlier, *warning;
    size_t i;

    if (!db_column(c,
                   "SELECT value FROM json_each((SELECT warnings FROM submission WHERE person_id = :me AND job_id = ?"
                   " ORDER BY id DESC))",
                   IN(submission->job_id), &earlier))
        return false;
    submission->warnings = submission->notes;
    json_array_foreach (earlier, i, warning)
        if (!j_includes(submission->warnings, json_string_value(warning)))
            j_push(submission->warnings, warning);
    return db_run(c,
                  "UPDATE submission SET warnings = :warnings"
                  " WHERE id = (SELECT max(id) FROM submission WHERE person_id = :me AND job_id = :job_id)",
                  IN(NAMED(warnings, j_dump(c, submission->warnings)), submission->job_id));
}

bool source_submit(struct request *r, const struct source *source, struct submission *submission, json_t **app)
{
    struct ctx *c = r->c;
    const json_t *names = source->task ? source->task->open_names : open_names(c, submission->script);

    *app = NULL;
    if (!check_has_files(r, source, submission)
        || !input_open_values(r, names, !source->task, &submission->environment))
        return false;
    if (!source->app)
        return jobs_submit(c, submission);
    return app_starter->start(c, source->app, submission, app) && keep_notes(c, submission);
}
