#include "server/features/submit/form.h"

#include "base/crypto.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/jobs.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/setup.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

bool input_script(struct request *r, const char **script)
{
    struct bytes file = input_bytes(r, "file");
    struct ctx *c = r->c;

    if (!file.size)
        return input_verbatim(r, "script", MAX_SCRIPT_BYTES, script);
    if (file.size > MAX_SCRIPT_BYTES)
        return fail_field(c, "file", "The file is larger than the %d KiB that a script may be.",
                          MAX_SCRIPT_BYTES >> 10);
    return text_decode_file(c, file, script) || blame_field(c, "file");
}

const char *script_as_sent(struct request *r)
{
    struct bytes typed = input_bytes(r, "script");
    const char *script;

    if (!input_script(r, &script)) {
        recover(r->c);
        script = text_mend(r->c, typed.data, typed.size);
    }
    return secret_is_private_key(script) ? "" : script;
}

/* Adds a directive for a field that is filled in, and blames the field if sbatch would refuse its value. */
static bool add_directive(struct request *r, const char *field, const char *option, const char *prefix,
                          const char *unit, struct buffer *script)
{
    struct ctx *c = r->c;
    struct sbatch_job trial;
    const char *value;

    if (!input_line(r, field, OPTIONAL, 200, &value))
        return false;
    if (!*value || (text_equal(field, "gpus") && text_equal(value, "0")))
        return true;
    value = text_format(c, "%s%s%s%s", prefix, *prefix ? ":" : "", value, unit);
    buffer_add(script, directives_write(c, option, value));
    return (sbatch_read(c, "#!", &trial) && sbatch_add_option(c, &trial, option, value)) || blame_field(c, field);
}

bool script_from_fields(struct request *r, const char **script)
{
    struct buffer text = buffer_new(r->c);
    const char *commands, *gpu_type, *image;

    if (!input_line(r, "gpu_type", OPTIONAL, 60, &gpu_type) || !add_directive(r, "job_name", "job-name", "", "", &text)
        || !add_directive(r, "partition", "partition", "", "", &text) || !add_directive(r, "qos", "qos", "", "", &text)
        || !add_directive(r, "reservation", "reservation", "", "", &text) || !input_image(r, &image)
        || !add_directive(r, "nodes", "nodes", "", "", &text)
        || !add_directive(r, "gpus", "gpus-per-node", gpu_type, "", &text)
        || !add_directive(r, "cpus", "cpus-per-task", "", "", &text)
        || !add_directive(r, "memory_gib", "mem", "", "G", &text) || !add_directive(r, "time", "time", "", "", &text)
        || !add_directive(r, "tasks", "array", "", "", &text)
        || !input_lines(r, "commands", REQUIRED, 20000, &commands))
        return false;
    struct container container = container_for(r->c, image, strstr(text.data, "--gpus-per-node"));
    if (container.command)
        commands = text_format(r->c, "%s bash -c %s", container.command, shell_quote(r->c, commands));
    *script = text_format(r->c, "#!/bin/bash\n%s%s\n%s\n", text.data, container.directives, commands);
    return true;
}

bool script_blame_fields(struct request *r)
{
    static const struct {
        const char *option, *field;
    } fields[] = {{"--nodes ", "nodes"},    {"--gpus-per-node ", "gpus"}, {"--cpus-per-task ", "cpus"},
                  {"--mem ", "memory_gib"}, {"--time ", "time"},          {"--array ", "tasks"}};
    struct ctx *c = r->c;

    if (!text_equal(c->error.field, "script") || !text_starts(c->error.message, "Line "))
        return false;

    /* The script's lines mean nothing to someone who has not seen it. */
    const char *message = strchr(c->error.message, ':') + 2;
    bool has_own_header = strstr(or_empty(input_bytes(r, "commands").data), "#SBATCH");

    c->error.field = NULL;
    for (size_t i = 0; i < COUNT(fields) && !has_own_header; i++)
        if (text_starts(message, fields[i].option))
            c->error.field = fields[i].field;
    return reword(c, "%s", message);
}

/* The last --array wins. The new one keeps the old one's limit on tasks at once. */
static bool choose_tasks(struct ctx *c, const char *tasks, struct sbatch_job *job, const char **script)
{
    const char *limit = strchr(or_empty(j_text(job->options, "array")), '%');

    if (limit && !strchr(tasks, '%'))
        tasks = text_format(c, "%s%.*s", tasks, (int)strcspn(limit, "]"), limit);
    *script = directives_append(c, *script, directives_write(c, "array", tasks));
    return sbatch_add_option(c, job, "array", tasks);
}

bool script_from_job(struct ctx *c, const char *label, const char *tasks, json_t *draft)
{
    const char *script, *folder;
    struct sbatch_job header;
    struct person me;
    struct job job;

    if (!people_me_on_cluster(c, &me) || !job_find(c, label, &job) || !jobs_script(c, &job, &script))
        return false;
    folder = job.details->folder;
    script = setup_remove(c, script);
    if (!sbatch_read(c, script, &header))
        recover(c); /* it can be mended in the form, and sending it will say what is wrong */
    if (!*tasks && strchr(label, '_'))
        tasks = strchr(label, '_') + 1;
    if (*tasks && !choose_tasks(c, tasks, &header, &script))
        return false;

    /* A relative --chdir is already in the job's folder. */
    const char *below = text_format(c, "/%s", or_empty(j_text(header.options, "chdir")));
    if (below[1] && text_ends(folder, below))
        folder = text_from(c, folder, strlen(folder) - strlen(below));
    else if (below[1])
        folder = "";
    j_set(draft, "script", script);
    j_set(draft, "group", job.account);
    j_set(draft, "folder", text_equal(folder, me.home) ? "" : folder);
    j_set(draft, "job_id", job.label);
    return true;
}
