#include "server/features/sweeps/script.h"

#include "server/features/submit/submit.h"
#include "server/features/sweeps/grid.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

#define OPENING "# >>> the sweep's values, added by the portal >>>\n"
#define CLOSING "# <<< end of the sweep's values <<<\n"

/* The first task to get there leaves the program beside the results. No task replaces it, since others are reading.
 * The folder's name can be foreseen, so someone else, or an earlier job of that id, may have left another there. */
#define RUN_PROGRAM                                                                                                    \
    "sweep_folder=${SWEEP_RESULT%%/*} sweep_program=${SWEEP_RESULT%%/*}/program.$SLURM_JOB_ID\n"                       \
    "[ -O \"$sweep_folder\" ] || { echo \"$sweep_folder is not a folder of yours.\" >&2; exit 1; }\n"                  \
    "printf %%s %s >\"$sweep_program\" && chmod u+x \"$sweep_program\" || exit\n"                                      \
    "ln \"$sweep_program\" \"$sweep_folder/program\" 2>/dev/null\n"                                                    \
    "if cmp -s \"$sweep_program\" \"$sweep_folder/program\" 2>/dev/null; then\n"                                       \
    "    rm \"$sweep_program\"\n"                                                                                      \
    "    sweep_program=$sweep_folder/program\n"                                                                        \
    "fi\n"                                                                                                             \
    "exec \"$sweep_program\" \"$@\"\n"

/* Both scripts keep every line's number, for Slurm's errors and for the program's. */
const char *sweep_script_for_shell(struct ctx *c, const char *script)
{
    struct buffer header = buffer_new(c), program = buffer_new(c);
    bool in_header = true;

    if (!text_starts(script, "#!") || is_shell_script(c, script))
        return script;
    char **lines = text_split(c, script, '\n');
    buffer_add(&program, lines[0]);
    for (char **line = lines + 1; *line; line++) {
        in_header = in_header && strchr("#", (*line)[strspn(*line, SPACES)]);
        if (in_header)
            buffer_format(&header, "%s\n", *line);
        buffer_format(&program, "\n%s", in_header && text_starts(*line, "#SBATCH") ? "" : *line);
    }
    return text_format(c, "#!/bin/bash\n%s" RUN_PROGRAM, header.data, shell_quote(c, program.data));
}

static void add_variable(struct buffer *out, const char *name, const json_t *values, size_t stride)
{
    json_t *value;
    size_t i;

    buffer_format(out, "case $((SLURM_ARRAY_TASK_ID / %zu %% %zu)) in\n", stride, json_array_size(values));
    json_array_foreach (values, i, value)
        buffer_format(out, "    %zu) export %s=%s ;;\n", i, name, shell_quote(out->c, json_string_value(value)));
    buffer_add(out, "esac\n");
}

const char *sweep_script_add_grid(struct ctx *c, const char *script, json_t *grid, int64_t at_once, const char *folder)
{
    size_t stride = (size_t)grid_task_count(grid);
    struct buffer lines = buffer_new(c);
    const char *name;
    json_t *values;

    buffer_format(&lines, OPENING "#SBATCH --array=0-%zu%s\n", stride - 1,
                  at_once ? CONCAT(c, "%", text_of_int(c, at_once)) : "");
    json_object_foreach (grid, name, values)
        add_variable(&lines, name, values, stride /= json_array_size(values));
    buffer_format(&lines, "export SWEEP_RESULT=%s\"$SLURM_ARRAY_JOB_ID/$SLURM_ARRAY_TASK_ID.json\"\n",
                  shell_quote(c, CONCAT(c, folder, RESULT_FOLDER_PREFIX)));
    buffer_add(&lines, "mkdir -p \"${SWEEP_RESULT%/*}\" || true\n" CLOSING);
    return directives_append(c, script, lines.data);
}

const char *sweep_script_remove_grid(struct ctx *c, const char *script)
{
    const char *start = strstr(script, "\n" OPENING), *end = start ? strstr(start, "\n" CLOSING) : NULL;

    return end ? text_format(c, "%.*s%s", (int)(start - script), script, end + strlen(CLOSING)) : script;
}
