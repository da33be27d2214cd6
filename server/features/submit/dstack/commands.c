/* Writes the parts of a script that tasks, services and dev environments share. */
#include "server/features/submit/dstack/parts.h"

#include "server/features/submit/submit.h"
#include "slurm/shell.h"

/* The commands travel in a variable, which other users cannot read as they can a command line. Linux allows 128 KiB. */

/* The first line of each file is for shellcheck. */
void dstack_define(struct buffer *script, const char *name)
{
    const char *code = strchr(built_in_script(CONCAT(script->c, "submit/dstack/", name, ".bash")), '\n');

    if (!strstr(script->data, code))
        buffer_format(script, "%s\n", code);
}

const char *dstack_shell(struct ctx *c, const struct dstack_task *task)
{
    return shell_quote(c, task->shell ? task->shell : task->image ? "/bin/sh" : "/bin/bash");
}

void dstack_add_open_values(struct buffer *script, const struct dstack_task *task)
{
    const char *names = j_join(script->c, task->open_names, " ");

    if (*names)
        buffer_format(script, /* it expands no value, which `set -x` would print */
                      "\n" OPEN_VALUES_LINE " %s\nfor variable in %s; do\n"
                      "    [[ -v $variable ]] || { echo \"$variable is not set.\" >&2 && exit 1; }\ndone\n",
                      names, names);
}

void dstack_add_ports(struct buffer *script, const struct dstack_task *task, const char *node)
{
    json_t *port;
    size_t i;

    json_array_foreach (task->ports, i, port)
        buffer_format(
            script, "echo \"To reach port %" PRId64 ", add this to your ssh command: -L %" PRId64 ":%s:%" PRId64 "\"\n",
            j_int(port, "remote"), j_int(port, "local"), node, j_int(port, "remote"));
}

const char *dstack_environment(struct ctx *c, const struct dstack_task *task, const struct dstack_places *places,
                               json_t *marks)
{
    struct buffer text = buffer_new(c);
    json_t *item;
    size_t i;

    if (places->working_folder)
        buffer_format(&text, "cd %s || exit\n", places->working_folder);
    buffer_add(&text, "export DSTACK_WORKING_DIR=\"$PWD\"\n");
    json_array_foreach (task->exports, i, item)
        buffer_format(&text, "export %s\n", dstack_mark_places(c, places, json_string_value(item), marks));
    return text.data;
}

/* As in Docker, each of the commands is one argument of the entrypoint. */
static const char *entrypoint_command(struct ctx *c, const struct dstack_task *task)
{
    struct buffer text = buffer_new(c);
    json_t *item;
    size_t i;

    buffer_format(&text, "exec %s", task->entrypoint);
    json_array_foreach (task->commands, i, item)
        buffer_format(&text, " %s", shell_quote(c, json_string_value(item)));
    return CONCAT(c, text.data, "\n");
}

/* As in dstack, one shell runs them all, and stops at the first that fails. */
const char *dstack_commands(struct ctx *c, const struct dstack_task *task, const struct dstack_places *places,
                            json_t *marks)
{
    struct buffer text = buffer_new(c);
    json_t *item;
    size_t i;

    if (task->entrypoint)
        return dstack_mark_places(c, places, entrypoint_command(c, task), marks);
    if (!json_array_size(task->commands) && task->type != DSTACK_DEV_ENVIRONMENT)
        return "exec /.singularity.d/runscript # the image's own command\n";
    json_array_foreach (task->commands, i, item) {
        const char *command = json_string_value(item);

        buffer_add(&text, strpbrk(command, "\n#;&|") ? text_format(c, "{\n%s\n}", command) : command);
        buffer_add(&text, i + 1 < json_array_size(task->commands) ? " &&\n" : "\n");
    }
    return dstack_mark_places(c, places, text.data, marks);
}

bool dstack_add_text(struct buffer *script, const char *variable, const char *text, json_t *marks)
{
    struct ctx *c = script->c;
    const char *end = "END_OF_TASK", *name;
    json_t *value;

    if (strlen(text) > MAX_COMMANDS_BYTES)
        return fail(c, E_INVALID, "commands and env come to more than %d KiB. Put them in a file on the cluster.",
                    MAX_COMMANDS_BYTES >> 10);
    if (strchr(text, '\r')) /* a script's line ends are mended later, which could end the here-document early */
        return fail(c, E_INVALID, "commands, env and arguments cannot hold a carriage return.");
    const char *lines = CONCAT(c, "\n", text);
    for (int number = 2; strstr(lines, CONCAT(c, "\n", end, "\n")); number++)
        end = text_format(c, "END_OF_TASK_%d", number);
    buffer_format(script, "\nIFS= read -r -d '' %s <<'%s' || true\n%s%s\n", variable, end, text, end);
    json_object_foreach (marks, name, value) {
        if (!strstr(text, CONCAT(c, "@", name, "@")))
            continue;
        dstack_define(script, "fill_in");
        buffer_format(script, "fill_in %s %s %s\n", variable, name, json_string_value(value));
    }
    return true;
}

bool dstack_check_image(struct ctx *c, const struct dstack_task *task, const struct dstack_site *site)
{
    if (!task->image)
        return true;
    if (!text_has_word("apptainer singularity pyxis", or_empty(site->containers)))
        return fail(c, E_INVALID,
                    "%s needs Apptainer or Pyxis, and the portal is set up for neither. "
                    "Remove it to run the commands directly on the nodes.",
                    dstack_cite(c, task, "image"));
    for (size_t i = 0; i < task->group_count; i++)
        if (text_equal(site->containers, "pyxis") && !json_array_size(task->groups[i].commands) && !task->entrypoint
            && task->type != DSTACK_DEV_ENVIRONMENT)
            return fail(c, E_INVALID, "%s needs commands: with Pyxis, the portal cannot run an image's own.",
                        dstack_cite(c, task, "image"));
    return true;
}
