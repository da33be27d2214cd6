/* Writes the batch script of a task. */
#include "server/features/submit/dstack/dstack.h"

#include "server/features/submit/dstack/parts.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

/* Groups that ask for the same share one allocation. Otherwise each is a component of a heterogeneous job. */
struct layout {
    struct dstack_choice *choices; /* one for each group */
    bool is_heterogeneous;
    int64_t gpus;
};

static bool is_same_choice(const struct dstack_choice *a, const struct dstack_choice *b)
{
    return text_equal(a->partition, b->partition) && text_equal(a->gpu_type, b->gpu_type) && a->gpus == b->gpus
        && a->cpus == b->cpus && a->memory == b->memory;
}

static bool lay_out(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, struct layout *layout)
{
    *layout = (struct layout){NEW(c, struct dstack_choice, task->group_count)};
    for (size_t i = 0; i < task->group_count; i++) {
        if (!dstack_choose(c, &task->groups[i], site, &layout->choices[i]))
            return false;
        layout->is_heterogeneous |= !is_same_choice(layout->choices, &layout->choices[i]);
        layout->gpus += layout->choices[i].gpus * task->groups[i].nodes;
    }
    return true;
}

static void add_component(struct buffer *script, int64_t nodes, const struct dstack_choice *choice)
{
    struct ctx *c = script->c;
    const char *options[][2] = {
        {"partition", choice->partition},
        {"nodes", text_of_int(c, nodes)},
        {"ntasks-per-node", "1"},
        {"gpus-per-node",
         choice->gpus ? text_format(c, "%s%s%" PRId64, choice->gpu_type, *choice->gpu_type ? ":" : "", choice->gpus)
                      : ""},
        {"cpus-per-task", text_of_int(c, choice->cpus)},
        {"mem", dstack_memory(c, choice)},
    };

    for (size_t i = 0; i < COUNT(options); i++)
        if (*options[i][1])
            buffer_add(script, directives_write(c, options[i][0], options[i][1]));
}

static void add_header(struct buffer *script, const struct dstack_task *task, const struct layout *layout)
{
    buffer_format(script, "#!/bin/bash\n%s", directives_write(script->c, "job-name", task->name));
    if (task->minutes)
        buffer_format(script, "#SBATCH --time=%" PRId64 ":%02" PRId64 ":00\n", task->minutes / 60, task->minutes % 60);
    if (task->retry.on_interruption)
        buffer_add(script, "#SBATCH --requeue --open-mode=append\n");
    add_component(script, layout->is_heterogeneous ? task->groups[0].nodes : task->nodes, layout->choices);
    for (size_t i = 1; layout->is_heterogeneous && i < task->group_count; i++) {
        buffer_add(script, "#SBATCH hetjob\n");
        add_component(script, task->groups[i].nodes, &layout->choices[i]);
    }
}

/* The nodes of a component, as a shell's word. */
static const char *nodes_of(struct ctx *c, const struct layout *layout, size_t group)
{
    return layout->is_heterogeneous ? text_format(c, "\"$SLURM_JOB_NODELIST_HET_GROUP_%zu\"", group)
                                    : "\"$SLURM_JOB_NODELIST\"";
}

static void add_variables(struct buffer *script, const struct dstack_task *task, const struct layout *layout)
{
    struct ctx *c = script->c;

    dstack_define(script, "addresses_of");
    buffer_add(script, "DSTACK_MPI_HOSTFILE=$HOME/.dstack-hosts-$SLURM_JOB_ID\n"
                       "trap 'rm -f \"$DSTACK_MPI_HOSTFILE\"' EXIT\n{\n");
    for (size_t i = 0; i < (layout->is_heterogeneous ? task->group_count : 1); i++)
        buffer_format(
            script, "    addresses_of %s%s\n", nodes_of(c, layout, i),
            layout->choices[i].gpus ? text_format(c, " | sed 's/$/ slots=%" PRId64 "/'", layout->choices[i].gpus) : "");
    buffer_format(script,
                  "} >\"$DSTACK_MPI_HOSTFILE\"\n"
                  "DSTACK_NODES_IPS=$(cut -d ' ' -f 1 \"$DSTACK_MPI_HOSTFILE\")\n"
                  "export DSTACK_MPI_HOSTFILE DSTACK_NODES_IPS DSTACK_MASTER_NODE_IP=${DSTACK_NODES_IPS%%%%$'\\n'*}\n"
                  "export DSTACK_RUN_NAME=%s DSTACK_RUN_ID=$SLURM_JOB_ID DSTACK_JOB_ID=$SLURM_JOB_ID\n",
                  task->name);
    if (layout->is_heterogeneous)
        buffer_format(script, "export DSTACK_NODES_NUM=%" PRId64 " DSTACK_GPUS_NUM=%" PRId64 "\n", task->nodes,
                      layout->gpus);
    else
        buffer_format(script,
                      "export DSTACK_NODES_NUM=$SLURM_JOB_NUM_NODES DSTACK_GPUS_NUM=$((SLURM_JOB_NUM_NODES * %" PRId64
                      "))\n",
                      layout->choices->gpus);
}

static void add_ports(struct buffer *script, const struct dstack_task *task, const struct layout *layout)
{
    struct ctx *c = script->c;
    int64_t rank = 0;

    for (size_t group = 0; group < task->group_count; rank += task->groups[group++].nodes) {
        const char *node = !group ? "$SLURMD_NODENAME"
                                  : text_format(c, "$(scontrol show hostnames %s | sed -n %" PRId64 "p)",
                                                nodes_of(c, layout, group), layout->is_heterogeneous ? 1 : rank + 1);

        dstack_add_ports(script, &task->groups[group], node);
    }
}

static const char *commands_variable(struct ctx *c, const struct dstack_task *task, size_t group)
{
    return task->group_count == 1 ? "TASK_COMMANDS" : text_format(c, "COMMANDS_OF_GROUP_%zu", group);
}

static bool add_commands(struct buffer *script, const struct dstack_task *task, const struct layout *layout,
                         const struct dstack_places *places)
{
    struct ctx *c = script->c;
    json_t *marks = j_object(c);

    if (!dstack_mark_addresses(c, task, marks))
        return false;
    for (size_t i = 0; i < task->group_count; i++) {
        const char *text = text_format(
            c, "export DSTACK_NODE_RANK=$((FIRST_RANK + SLURM_PROCID)) DSTACK_GPUS_PER_NODE=%" PRId64 "\n%s%s",
            layout->choices[i].gpus, dstack_environment(c, task, places, marks),
            dstack_commands(c, &task->groups[i], places, marks));

        if (!dstack_add_text(script, commands_variable(c, task, i), text, marks))
            return false;
    }
    buffer_add(script, "export TASK_COMMANDS FIRST_RANK=0\n");
    return true;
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
static const char *add_container(struct buffer *script, const struct dstack_task *task, const struct dstack_site *site,
                                 const struct layout *layout, const struct dstack_places *places)
{
    struct ctx *c = script->c;
    const char *mounts = j_join(c, places->mounts, ","), *gpus = "--nv ";

    if (!task->image)
        return "";

    const char *image = text_starts(task->image, "docker://") ? task->image + strlen("docker://") : task->image;
    if (text_equal(site->containers, "pyxis"))
        return text_format(c,
                           "--container-image=%s --container-mount-home \\\n"
                           "        --container-mounts=\"$PWD:$PWD\"%s%s --container-workdir=\"$PWD\" ",
                           shell_quote(c, dstack_image_for_pyxis(c, image)), *mounts ? "," : "", mounts);
    image = shell_quote(c, text_format(c, "%s%s", *image == '/' ? "" : "docker://", image));
    if (task->nodes > 1)
        buffer_format(script, "%s exec %s true || exit # fetches the image once, for every node\n", site->containers,
                      image);
    for (size_t i = 0; i < task->group_count; i++)
        gpus = text_equal(task->groups[i].resources.gpu_vendor, "amd") ? "--rocm " : gpus;
    return text_format(c, "%s exec %s%s%s ", site->containers, layout->gpus ? gpus : "",
                       *mounts ? CONCAT(c, "--bind ", mounts, " ") : "", image);
}

static void add_step(struct buffer *script, const struct dstack_task *task, const struct layout *layout, size_t group,
                     int64_t rank, int64_t skipped, int64_t nodes)
{
    struct ctx *c = script->c;
    const struct dstack_choice *choice = &layout->choices[group];

    if (!nodes)
        return;
    buffer_format(script,
                  "    step %" PRId64 " \"$%s\" %s--relative=%" PRId64 " --nodes=%" PRId64 " --ntasks=%" PRId64
                  " --cpus-per-task=%" PRId64 " &\n",
                  rank + skipped, commands_variable(c, task, group),
                  layout->is_heterogeneous ? text_format(c, "--het-group=%zu ", group) : "",
                  skipped + (layout->is_heterogeneous ? 0 : rank), nodes, nodes, choice->cpus);
}

/* Each group is a step, and so is the first node alone if the task ends with it. */
static void add_steps(struct buffer *script, const struct dstack_task *task, const struct layout *layout)
{
    int64_t rank = 0;

    dstack_define(script, "run_steps");
    buffer_format(script, "exec 3>&1\nends_with_master=%d is_retried=%d\nstart_steps() {\n", task->ends_with_master,
                  task->retry.on_error);
    for (size_t i = 0; i < task->group_count; rank += task->groups[i++].nodes) {
        int64_t alone = !i && task->ends_with_master;

        add_step(script, task, layout, i, rank, 0, alone);
        add_step(script, task, layout, i, rank, alone, task->groups[i].nodes - alone);
    }
    buffer_add(script, "    wait\n}\n");
}

static void add_launch(struct buffer *script, const struct dstack_task *task, const struct layout *layout,
                       const char *container)
{
    struct ctx *c = script->c;
    bool has_steps = task->group_count > 1 || (task->ends_with_master && task->nodes > 1);
    const char *command = has_steps ? "run_steps" : "run --cpus-per-task=\"$SLURM_CPUS_PER_TASK\"";

    buffer_format(script,
                  "\nrun() {\n"
                  "    exec srun \"$@\" --kill-on-bad-exit=1 \\\n"
                  "        %s%s -c 'eval \"$TASK_COMMANDS\"'\n"
                  "}\n",
                  container, dstack_shell(c, task));
    if (has_steps)
        add_steps(script, task, layout);
    if (!task->retry.on_error) {
        buffer_format(script, "(%s)\n", command);
        return;
    }
    dstack_define(script, "retry");
    buffer_format(script, "retry %" PRId64 " %s\n", task->retry.seconds, command);
}

bool dstack_script(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, const char **script)
{
    struct buffer text = buffer_new(c);
    struct dstack_places places;
    struct layout layout;

    if (!lay_out(c, task, site, &layout) || !dstack_check_image(c, task, site)
        || !dstack_place(c, task, site, task->image != NULL, &places))
        return false;
    add_header(&text, task, &layout);
    dstack_add_open_values(&text, task);
    buffer_add(&text, places.setup.data);
    add_variables(&text, task, &layout);
    add_ports(&text, task, &layout);
    if (!add_commands(&text, task, &layout, &places))
        return false;
    add_launch(&text, task, &layout, add_container(&text, task, site, &layout, &places));
    *script = text.data;
    return true;
}
