/* Writes the batch script of a task. */
#include "server/features/submit/dstack/dstack.h"

#include "server/features/submit/dstack/parts.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

/* The commands travel in a variable, which other users cannot read as they can a command line. Linux allows 128 KiB. */
enum { MAX_COMMANDS_BYTES = 120 * 1024 };

static void add_header(struct buffer *script, const struct dstack_task *task, const struct dstack_choice *choice)
{
    struct ctx *c = script->c;
    bool is_gib = choice->memory % 1024 == 0;
    const char *options[][2] = {
        {"job-name", task->name},
        {"partition", choice->partition},
        {"nodes", text_of_int(c, task->nodes)},
        {"ntasks-per-node", "1"},
        {"gpus-per-node",
         choice->gpus ? text_format(c, "%s%s%" PRId64, choice->gpu_type, *choice->gpu_type ? ":" : "", choice->gpus)
                      : ""},
        {"cpus-per-task", text_of_int(c, choice->cpus)},
        {"mem", text_format(c, "%" PRId64 "%s", is_gib ? choice->memory >> 10 : choice->memory, is_gib ? "G" : "M")},
        {"time",
         task->minutes ? text_format(c, "%" PRId64 ":%02" PRId64 ":00", task->minutes / 60, task->minutes % 60) : ""},
    };

    buffer_add(script, "#!/bin/bash\n");
    for (size_t i = 0; i < COUNT(options); i++)
        if (*options[i][1])
            buffer_add(script, directives_write(c, options[i][0], options[i][1]));
    if (json_array_size(task->open_names))
        buffer_format(script, /* it expands no value, which `set -x` would print */
                      "\n" OPEN_VALUES_LINE " %s\nfor variable in %s; do\n"
                      "    [[ -v $variable ]] || { echo \"$variable is not set.\" >&2 && exit 1; }\ndone\n",
                      j_join(c, task->open_names, " "), j_join(c, task->open_names, " "));
}

static const char *folder_in_shell(struct ctx *c, const char *folder)
{
    if (text_equal(folder, "~") || text_starts(folder, "~/"))
        return text_format(c, "\"$HOME\"%s", folder[1] ? shell_quote(c, folder + 1) : "");
    return shell_quote(c, *folder == '/' ? folder : text_format(c, "./%s", folder));
}

/* As in dstack, one shell runs them all, and stops at the first that fails. */
static const char *node_commands(struct ctx *c, const struct dstack_task *task)
{
    struct buffer text = buffer_new(c);
    json_t *item;
    size_t i;

    if (task->folder)
        buffer_format(&text, "cd %s || exit\n", folder_in_shell(c, task->folder));
    buffer_format(&text, "export DSTACK_NODE_RANK=%s DSTACK_WORKING_DIR=\"$PWD\"\n",
                  task->ends_with_master ? "$((FIRST_RANK + SLURM_NODEID))" : "$SLURM_NODEID");
    json_array_foreach (task->exports, i, item)
        buffer_format(&text, "export %s\n", json_string_value(item));
    json_array_foreach (task->commands, i, item) {
        const char *command = json_string_value(item);

        buffer_add(&text, strpbrk(command, "\n#;&|") ? text_format(c, "{\n%s\n}", command) : command);
        buffer_add(&text, i + 1 < json_array_size(task->commands) ? " &&\n" : "\n");
    }
    return text.data;
}

static bool add_commands(struct buffer *script, const struct dstack_task *task)
{
    struct ctx *c = script->c;
    const char *commands = node_commands(c, task), *end = "END_OF_TASK";

    for (int number = 2; strstr(commands, text_format(c, "\n%s\n", end)); number++)
        end = text_format(c, "END_OF_TASK_%d", number);
    buffer_format(script, "\n# What each node runs.\nIFS= read -r -d '' TASK_COMMANDS <<'%s' || true\n%s%s\n", end,
                  commands, end);
    return strlen(commands) <= MAX_COMMANDS_BYTES
        || fail(c, E_INVALID, "commands and env come to more than %d KiB. Put them in a file on the cluster.",
                MAX_COMMANDS_BYTES >> 10);
}

static void add_variables(struct buffer *script, const struct dstack_task *task, const struct dstack_choice *choice)
{
    struct ctx *c = script->c;
    json_t *port;
    size_t i;

    buffer_format(script,
                  "\nset -a\n"
                  "DSTACK_RUN_NAME=%s DSTACK_RUN_ID=$SLURM_JOB_ID DSTACK_JOB_ID=$SLURM_JOB_ID\n"
                  "DSTACK_NODES_NUM=$SLURM_JOB_NUM_NODES DSTACK_GPUS_PER_NODE=%" PRId64 "\n"
                  "DSTACK_GPUS_NUM=$((DSTACK_NODES_NUM * DSTACK_GPUS_PER_NODE))\n"
                  "DSTACK_NODES_IPS=$(for node in $(scontrol show hostnames \"$SLURM_JOB_NODELIST\"); do\n"
                  "    address=$(sinfo -ahN -n \"$node\" -O NodeAddr:255 | awk 'NR == 1 {print $1}')\n"
                  "    { getent ahostsv4 \"$address\" || echo \"${address:-$node}\"; } | awk 'NR == 1 {print $1}'\n"
                  "done)\n"
                  "DSTACK_MASTER_NODE_IP=${DSTACK_NODES_IPS%%%%$'\\n'*}\n"
                  "DSTACK_MPI_HOSTFILE=$HOME/.dstack-hosts-$SLURM_JOB_ID\n"
                  "set +a\n"
                  "export TASK_COMMANDS\n"
                  "printf '%%s%s\\n' $DSTACK_NODES_IPS >\"$DSTACK_MPI_HOSTFILE\"\n"
                  "trap 'rm -f \"$DSTACK_MPI_HOSTFILE\"' EXIT\n",
                  task->name, choice->gpus, choice->gpus ? text_format(c, " slots=%" PRId64, choice->gpus) : "");
    json_array_foreach (task->ports, i, port)
        buffer_format(script,
                      "echo \"To reach port %" PRId64 ", add this to your ssh command: -L %" PRId64
                      ":$SLURMD_NODENAME:%" PRId64 "\"\n",
                      j_int(port, "remote"), j_int(port, "local"), j_int(port, "remote"));
}

const char *dstack_image_for_pyxis(struct ctx *c, const char *image)
{
    size_t first = strcspn(image, "/");

    if (!first || !image[first] || strcspn(image, ".:") > first)
        return image;
    return text_starts(image, "docker.io/") ? image + first + 1
                                            : text_format(c, "%.*s#%s", (int)first, image, image + first + 1);
}

/* What goes between srun's own options and the shell. */
static bool add_container(struct buffer *script, const struct dstack_task *task, const struct dstack_site *site,
                          const struct dstack_choice *choice, const char **words)
{
    struct ctx *c = script->c;

    *words = "";
    if (!task->image)
        return true;

    const char *image = text_starts(task->image, "docker://") ? task->image + strlen("docker://") : task->image;
    if (text_equal(site->containers, "pyxis")) {
        *words = text_format(c,
                             "--container-image=%s --container-mount-home \\\n"
                             "        --container-mounts=\"$PWD:$PWD\" --container-workdir=\"$PWD\" ",
                             shell_quote(c, dstack_image_for_pyxis(c, image)));
        return true;
    }
    if (!text_has_word("apptainer singularity", or_empty(site->containers)))
        return fail(c, E_INVALID,
                    "%s needs Apptainer or Pyxis, and the portal is set up for neither. "
                    "Remove it to run the commands directly on the nodes.",
                    dstack_cite(c, task, "image"));
    image = shell_quote(c, text_format(c, "%s%s", *image == '/' ? "" : "docker://", image));
    if (task->nodes > 1)
        buffer_format(script, "%s exec %s true || exit # fetches the image once, for every node\n", site->containers,
                      image);

    const char *gpus = text_equal(task->resources.gpu_vendor, "amd") ? "--rocm " : "--nv ";
    *words = text_format(c, "%s exec %s%s ", site->containers, choice->gpus ? gpus : "", image);
    return true;
}

static void add_launch(struct buffer *script, const struct dstack_task *task, const char *container)
{
    const char *shell = task->shell ? task->shell : task->image ? "/bin/sh" : "/bin/bash";

    buffer_format(script,
                  "\nrun() {\n"
                  "    srun \"$@\" --cpus-per-task=\"$SLURM_CPUS_PER_TASK\" --kill-on-bad-exit=1 \\\n"
                  "        %s%s -c 'eval \"$TASK_COMMANDS\"'\n"
                  "}\n",
                  container, shell_quote(script->c, shell));
    if (!task->ends_with_master) {
        buffer_add(script, "run\n");
        return;
    }
    if (task->nodes > 1)
        buffer_add(script, "others=$((DSTACK_NODES_NUM - 1))\n"
                           "trap 'exit 1' USR1 # another node has failed\n"
                           "{ FIRST_RANK=1 run --relative=1 --nodes=$others --ntasks=$others || kill -USR1 $$; } &\n");
    buffer_add(script, "FIRST_RANK=0 run --relative=0 --nodes=1 --ntasks=1 &\nwait $!\n");
}

bool dstack_script(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, const char **script)
{
    struct buffer text = buffer_new(c);
    struct dstack_choice choice;
    const char *container;

    if (!dstack_choose(c, task, site, &choice))
        return false;
    add_header(&text, task, &choice);
    if (!add_commands(&text, task))
        return false;
    add_variables(&text, task, &choice);
    if (!add_container(&text, task, site, &choice, &container))
        return false;
    add_launch(&text, task, container);
    *script = text.data;
    return true;
}
