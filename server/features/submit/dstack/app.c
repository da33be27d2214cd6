/* Writes the parts of the app that a service or a dev environment becomes. */
#include "server/features/submit/dstack/parts.h"

#include "server/features/submit/submit.h"
#include "slurm/directives.h"

#define VARIABLES                                                                                                      \
    "export DSTACK_RUN_NAME=%s DSTACK_RUN_ID=$SLURM_JOB_ID DSTACK_JOB_ID=$SLURM_JOB_ID DSTACK_NODE_RANK=0\n"           \
    "export DSTACK_NODES_NUM=1 DSTACK_NODES_IPS=127.0.0.1 DSTACK_MASTER_NODE_IP=127.0.0.1\n"                           \
    "export DSTACK_GPUS_PER_NODE=%" PRId64 " DSTACK_GPUS_NUM=%" PRId64 "\n"

/* A terminal's shell is a login of its own, which gets nothing that the job has set. */
static bool can_be_terminal(const struct dstack_task *task)
{
    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next)
        if (mount->kind != LOCAL_FILES && mount->kind != LOCAL_REPO)
            return false;
    return !task->has_ide && !task->image && !json_array_size(task->exports) && !json_array_size(task->open_names);
}

/* Pyxis starts the whole script in the image, so it has to know the folders beforehand. */
static const char *pyxis_mounts(struct ctx *c, const struct dstack_task *task, const struct dstack_site *site)
{
    json_t *mounts = j_array(c);

    for (const struct dstack_mount *mount = task->mounts; mount; mount = mount->next) {
        const char *folder = dstack_volume_outside_home(c, mount, site);

        if (folder)
            j_push(mounts, CONCAT(c, folder, ":", folder));
    }
    return json_array_size(mounts) ? directives_write(c, "container-mounts", j_join(c, mounts, ",")) : "";
}

static bool add_service(struct buffer *setup, const struct dstack_task *task, const struct dstack_places *places,
                        struct app_order *order)
{
    struct ctx *c = setup->c;
    json_t *marks = j_object(c);
    const char *text = CONCAT(c, dstack_environment(c, task, places, marks), dstack_commands(c, task, places, marks));

    /* Slurm, and not the guard, would start that program. */
    if (text_has_word(j_join(c, j_split(c, j_join(c, task->commands, " "), '\n'), " "), "srun"))
        return fail(
            c, E_INVALID,
            "A service cannot use srun, since its port would be open to other users. Its commands already run on the node.");
    order->kind = "service";
    order->command = CONCAT(c, "exec ", dstack_shell(c, task), " -c 'eval \"$TASK_COMMANDS\"'");
    return dstack_add_text(setup, "TASK_COMMANDS", text, marks);
}

/* The editor inherits `env` and the working directory, but needs the PORT that it was given. */
static bool add_dev_environment(struct buffer *setup, struct dstack_task *task, const struct dstack_places *places,
                                struct app_order *order)
{
    struct ctx *c = setup->c;
    json_t *marks = j_object(c);

    order->kind = can_be_terminal(task) ? "terminal" : "code";
    if (!task->has_ide && !can_be_terminal(task))
        j_push(task->warnings,
               "There is no ide, but it opens in VS Code, whose terminal has all that the file sets up.");
    order->shell_folder = dstack_working_folder(c, task) ? dstack_working_folder(c, task) : or_empty(task->folder);
    order->prelude =
        text_format(c,
                    "editor_port=$PORT\neval \"$TASK_ENVIRONMENT\"\n"
                    "%s -c 'eval \"$TASK_COMMANDS\"' || { echo 'The init commands failed.' >&2 && exit 1; }\n"
                    "PORT=$editor_port\nunset TASK_ENVIRONMENT TASK_COMMANDS\n",
                    dstack_shell(c, task));
    dstack_add_ports(setup, task, "$SLURMD_NODENAME");
    return dstack_add_text(setup, "TASK_ENVIRONMENT", dstack_environment(c, task, places, marks), marks)
        && dstack_add_text(setup, "TASK_COMMANDS", dstack_commands(c, task, places, marks), marks);
}

bool dstack_app(struct ctx *c, struct dstack_task *task, const struct dstack_site *site, struct app_order *order)
{
    bool is_pyxis = task->image && text_equal(site->containers, "pyxis"), can_mount = task->image && !is_pyxis;
    struct buffer setup = buffer_new(c);
    struct dstack_choice choice;
    struct dstack_places places;

    if (!dstack_choose(c, task, site, &choice) || !dstack_check_image(c, task, site)
        || !dstack_place(c, task, site, can_mount, &places))
        return false;
    *order = (struct app_order){
        .name = j_get(task->lines, "name") ? task->name : "",
        .gpus = choice.gpus,
        .cpus = choice.cpus,
        .minutes = task->minutes,
        .port = task->port,
        .gpu_type = choice.gpu_type,
        .partition = choice.partition,
        .image = or_empty(task->image) + (text_starts(task->image, "docker://") ? strlen("docker://") : 0),
        .directives = CONCAT(c, directives_write(c, "mem", dstack_memory(c, &choice)),
                             is_pyxis ? pyxis_mounts(c, task, site) : ""),
        .prelude = "",
        .command = "",
        .shell_folder = "",
        .restarts = task->retry.on_error || task->retry.on_interruption,
        .scales_to_zero = task->scales_to_zero,
        .idle_seconds = task->idle_seconds,
    };
    dstack_add_open_values(&setup, task);
    buffer_format(&setup, "%s\n" VARIABLES, places.setup.data, task->name, choice.gpus, choice.gpus);
    if (can_mount && json_array_size(places.mounts)) {
        const char *variable = text_equal(site->containers, "apptainer") ? "APPTAINER_BIND" : "SINGULARITY_BIND";

        buffer_format(&setup, "export %s=${%s:+$%s,}%s\n", variable, variable, variable, j_join(c, places.mounts, ","));
    }
    if (!(task->type == DSTACK_SERVICE ? add_service(&setup, task, &places, order)
                                       : add_dev_environment(&setup, task, &places, order)))
        return false;
    order->setup = CONCAT(c, setup.data, "export TASK_COMMANDS", *order->prelude ? " TASK_ENVIRONMENT\n" : "\n");
    return true;
}
