#include "server/features/submit/task.h"

#include "base/config.h"
#include "server/features/submit/form.h"
#include "slurm/spank.h"

/* The word keeps the field out of any page that is shown again. */
#define VALUE_FIELD "password.%s"

enum { MAX_VALUE_BYTES = 16 * 1024 };

struct dstack_site task_site;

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

bool input_source(struct request *r, struct source *source, struct submission *submission)
{
    struct dstack_site site = task_site;
    struct ctx *c = r->c;

    source->field = "script";
    if (!source->text && !input_text(r, source))
        return false;
    submission->script = source->text;
    if (!text_equal(source->field, "dstack") && !dstack_is_task(c, source->text))
        return true;
    source->task = NEW(c, struct dstack_task, 1);
    if (!dstack_read(c, source->text, source->task))
        return blame_task(c, source);
    submission->notes = source->task->warnings;
    return cluster_nodes(c, "", &site.nodes) && cluster_partitions(c, "", &site.partitions)
        && (site.nodes.count
            || fail(c, E_UNAVAILABLE, "The portal has not read the cluster's nodes yet, so nothing was done."))
        && (dstack_script(c, source->task, &site, &submission->script) || blame_task(c, source));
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
