/* The script and the environment of an app's job. */
#include "server/features/apps/launch.h"

#include "server/features/apps/settings.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

static bool is_guarded(const struct launch *launch)
{
    return !launch->checks_secret && !launch->kind->checks_secret && !launch->kind->is_terminal;
}

/* The lines that a job shares with its workers. */
static void add_place(struct ctx *c, const struct launch *launch, struct buffer *script)
{
    const char *partition = *launch->partition ? launch->partition : app_config.partition;

    if (*partition)
        buffer_add(script, directives_write(c, "partition", partition));
    if (*launch->qos)
        buffer_add(script, directives_write(c, "qos", launch->qos));
    if (*launch->reservation)
        buffer_add(script, directives_write(c, "reservation", launch->reservation));
}

struct size {
    int64_t nodes, cpus, gpus, memory_gib;
};

static struct buffer begin_script(struct ctx *c, const struct launch *launch, const char *name, const char *log,
                                  struct size size)
{
    struct buffer script = buffer_new(c);

    buffer_format(&script, "#!/bin/bash\n%s#SBATCH --job-name=%s --no-requeue --time=%" PRId64 "\n",
                  launch->kind->directives, name, launch->minutes);
    buffer_format(&script, "#SBATCH --nodes=%" PRId64 " --ntasks-per-node=1 --cpus-per-task=%" PRId64 "\n", size.nodes,
                  size.cpus);
    buffer_add(&script, directives_write(c, "output", text_format(c, "%s/%s.log", launch->folder, log)));
    if (size.gpus)
        buffer_format(&script, "#SBATCH --gpus-per-node=%s%s%" PRId64 "\n", launch->gpu_type,
                      *launch->gpu_type ? ":" : "", size.gpus);
    if (size.memory_gib)
        buffer_format(&script, "#SBATCH --mem=%" PRId64 "G\n", size.memory_gib);
    add_place(c, launch, &script);
    return script;
}

const char *launch_worker_script(struct ctx *c, const struct launch *launch)
{
    const char *name = CONCAT(c, launch->label, WORKER_SUFFIX);
    struct buffer script =
        begin_script(c, launch, name, CONCAT(c, name, "-%j"),
                     (struct size){1, launch->worker_cpus, launch->worker_gpus, launch->worker_memory_gib});

    buffer_format(&script, "%s\napp_run_ray_worker\n", app_part("ray.bash"));
    return script.data;
}

static const char *ray_part(struct ctx *c, const struct launch *launch)
{
    if (!launch->max_workers)
        return launch->kind->uses_ray ? app_part("ray.bash") : "";
    return text_format(c, "%s\napp_ray_scaler=%s\napp_ray_worker=%s\n", app_part("ray.bash"),
                       shell_quote(c, app_part("slurm_nodes.py")), shell_quote(c, launch_worker_script(c, launch)));
}

const char *launch_script(struct ctx *c, const struct launch *launch)
{
    struct buffer script = begin_script(c, launch, launch->label, launch->label,
                                        (struct size){launch->nodes, launch->cpus, launch->gpus, launch->memory_gib});
    struct container container = container_for(c, launch->image, launch->gpus);
    const char *body =
        text_format(c, "app_main() {\n%s\n%s\n}\n\n%s\napp_guard=%s\n\n%s", launch->prelude, launch->kind->script,
                    ray_part(c, launch), shell_quote(c, is_guarded(launch) ? app_part("guard.py") : ""),
                    app_part("supervisor.bash"));

    if (container.command)
        body = text_format(c, "exec %s bash -c %s\n", container.command, shell_quote(c, body));
    buffer_format(&script, "%s%s\n%s", container.directives, launch->directives, body);
    return script.data;
}

json_t *launch_variables(struct ctx *c, const struct launch *launch)
{
    const struct port_range *ports = &app_config.ports;

    json_t *variables =
        OBJECT(c, {"APP_SECRET", J(launch->secret)}, {"APP_HOST", J(app_config.bind)},
               {"APP_COMMAND", J(launch->command)}, {"APP_ENVIRONMENT", J(launch->environment)},
               {"APP_FOLDER", J(launch->directory)}, {"APP_PROGRAM", J(launch->kind->program)},
               {"APP_REPORT", J(text_format(c, "%s/%s.report", launch->folder, launch->label))},
               {"APP_PORTS", J(text_format(c, "%" PRId64 " %" PRId64 " %" PRId64, ports->first, ports->last,
                                           ports->first + launch->id % (ports->last - ports->first + 1)))},
               {"APP_BUSY_PERCENT", J(text_of_int(c, launch->kind->busy_percent))}, {"APP_KIND", J(launch->kind->name)},
               {"APP_IS_TERMINAL", J(launch->kind->is_terminal ? "yes" : "")},
               {"APP_PIP", J(launch->installs ? launch->kind->pip : "")},
               {"APP_CONDA", J(launch->installs ? launch->kind->conda : "")},
               {"APP_SAYS_READY", J(launch->kind->says_ready ? "yes" : "")});

    if (launch->own_port)
        j_set(variables, "APP_OWN_PORT", text_of_int(c, launch->own_port));
    if (launch->max_workers)
        j_set(variables, "APP_WORKERS",
              j_dump(c, OBJECT(c, {"least", J(launch->min_workers)}, {"most", J(launch->max_workers)},
                               {"cpus", J(launch->worker_cpus)}, {"gpus", J(launch->worker_gpus)},
                               {"memory_gib", J(launch->worker_memory_gib)},
                               {"idle_seconds", J(launch->worker_idle_seconds)},
                               {"job_name", J(CONCAT(c, launch->label, WORKER_SUFFIX))})));
    json_object_update_missing(variables, launch->variables);
    return variables;
}
