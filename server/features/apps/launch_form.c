/* Reads a launch from the form or the API, and checks one. */
#include "server/features/apps/launch.h"

#include "base/clock.h"
#include "server/features/apps/settings.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/submit.h"
#include "slurm/sbatch.h"

enum { MAX_AMOUNT = 1000000, MAX_WORKERS = 1000, MAX_ADDRESS_NAME_BYTES = 50 };

static bool input_amount(struct request *r, const char *field, const char *title, int64_t least, int64_t *value)
{
    return input_int(r, field, value)
        && ((*value >= least && *value <= MAX_AMOUNT)
            || fail_field(r->c, field, "%s must be from %" PRId64 " to %d.", title, least, MAX_AMOUNT));
}

static bool input_word(struct request *r, const char *field, const char **value)
{
    return input_line(r, field, OPTIONAL, 100, value)
        && (!**value || text_only(*value, LOWER UPPER DIGITS "_-.", 100)
            || fail_field(r->c, field, "A name here holds only letters, digits, dots, hyphens and underscores."));
}

static bool check_kind(struct ctx *c, const struct launch *launch)
{
    const struct app_kind *kind = launch->kind;

    return (launch->nodes == 1 || kind->takes_nodes || fail_field(c, "nodes", "%s runs on one node.", kind->title))
        && (!*launch->image || !(kind->takes_nodes || kind->uses_ray)
            || fail_field(c, "image", "%s starts its parts with srun or sbatch, so it takes no image.", kind->title))
        && (!kind->is_terminal || (!*launch->image && !*launch->environment)
            || fail_field(c, *launch->image ? "image" : "environment",
                          "A terminal is a plain login shell. Start that in it."))
        && (!launch->checks_secret || (kind->takes_command && !kind->uses_ray)
            || fail_field(c, "checks_secret", "Only a command of your own can do without the guard."))
        && (!launch->installs || *kind->pip || *kind->conda
            || fail_field(c, "install", "The portal does not know how to install %s.", kind->title))
        && (!*launch->command || kind->takes_command || fail_field(c, "command", "%s takes no command.", kind->title))
        && (!launch->is_shared || kind->is_service
            || fail_field(c, "shared", "%s runs any code as you, so it cannot be opened to others.", kind->title));
}

static bool check_workers(struct ctx *c, const struct launch *launch)
{
    if (launch->min_workers > launch->max_workers)
        return fail_field(c, "max_workers", "The most workers must be no fewer than the least.");
    if (!launch->max_workers)
        return true;
    if (!launch->kind->uses_ray)
        return fail_field(c, "max_workers", "%s has no workers.", launch->kind->title);
    if (launch->max_workers > MAX_WORKERS)
        return fail_field(c, "max_workers", "There may be at most %d workers.", MAX_WORKERS);
    if (launch->nodes > 1)
        return fail_field(c, "nodes", "With workers that come and go, the first job has one node.");
    return !c->actor.capped_token_id
        || fail(c, E_FORBIDDEN, "This token has a cap on GPU-hours, which could not count workers that Ray starts.");
}

static bool check_address(struct ctx *c, const struct launch *launch)
{
    const char *name = launch->address_name;

    if (!*name)
        return !launch->keep_until || fail_field(c, "address", "To be started again, a service needs a lasting name.");
    if (!launch->kind->is_service)
        return fail_field(c, "address", "%s is no service, so it cannot have a lasting name.", launch->kind->title);
    if (!apps_are_proxied())
        return fail_field(c, "address", "This site gives apps no addresses: they are reached by tunnel.");
    /* Two hyphens could spell a name in another alphabet. */
    return (text_only(name, LOWER DIGITS "-", MAX_ADDRESS_NAME_BYTES) && *name != '-' && !text_ends(name, "-")
            && !strstr(name, "--"))
        || fail_field(c, "address",
                      "A lasting name is at most %d small letters and digits, with single hyphens between them.",
                      MAX_ADDRESS_NAME_BYTES);
}

static bool check_keeping(struct ctx *c, const struct launch *launch)
{
    if (!launch->keep_until)
        return !(launch->starts_on_request || launch->idle_seconds)
            || fail_field(c, "until", "Give the last day on which it may be started again.");
    if (!app_config.restart_seconds)
        return fail_field(c, "until",
                          "This site does not let services be started again. Ask an admin about [apps] restart_limit.");
    int64_t last_day = (clock_now() + app_config.restart_seconds) / DAY * DAY;
    if (launch->keep_until >= last_day + DAY)
        return fail_field(c, "until", "This site starts a service again until %s at the latest.",
                          clock_format(c, last_day, "%F"));
    if (app_config.idle_seconds && launch->idle_seconds > app_config.idle_seconds)
        return fail_field(c, "idle_minutes", "This site stops every app after %s without use.",
                          clock_duration(c, app_config.idle_seconds));
    return !c->actor.capped_token_id
        || fail(c, E_FORBIDDEN, "This token has a cap on GPU-hours, which could not count a service's later jobs.");
}

bool launch_check(struct ctx *c, const struct launch *launch)
{
    return check_kind(c, launch) && check_workers(c, launch) && check_address(c, launch) && check_keeping(c, launch);
}

/* A time limit as a job's is written. It takes the place of `minutes`. */
static bool input_time(struct ctx *c, struct request *r, int64_t *minutes)
{
    struct sbatch_job trial;
    const char *text;

    if (!input_line(r, "time", OPTIONAL, 40, &text))
        return false;
    if (!*text)
        return true;
    if (!sbatch_read(c, "#!", &trial) || !sbatch_add_option(c, &trial, "time", text))
        return blame_field(c, "time");
    *minutes = j_int(trial.options, "time");
    return (*minutes >= 1 && *minutes <= MAX_AMOUNT)
        || fail_field(c, "time", "An app needs a time limit, such as 2:00:00.");
}

/* A command may hold a secret, so it is not kept. */
static json_t *form_to_keep(struct ctx *c, struct request *r)
{
    json_t *form = j_object(c);

    for (
        char **name = text_split(
            c,
            "gpus time cpus nodes memory_gib gpu_type partition qos reservation image name group environment folder"
            " address idle_minutes start_on_request min_workers max_workers worker_gpus worker_cpus worker_memory_gib worker_idle_seconds",
            ' ');
        *name; name++)
        if (input_bytes(r, *name).size)
            j_set(form, *name, input_bytes(r, *name).data);
    return form;
}

static bool input_resources(struct ctx *c, struct request *r, struct launch *launch)
{
    return input_amount(r, "gpus", "GPUs", 0, &launch->gpus)
        && input_amount(r, "minutes", "Minutes", 1, &launch->minutes) && input_time(c, r, &launch->minutes)
        && input_amount(r, "cpus", "CPUs", 1, &launch->cpus) && input_amount(r, "nodes", "Nodes", 1, &launch->nodes)
        && input_amount(r, "memory_gib", "Memory", 0, &launch->memory_gib)
        && input_word(r, "gpu_type", &launch->gpu_type) && input_word(r, "partition", &launch->partition)
        && input_line(r, "qos", OPTIONAL, 100, &launch->qos)
        && input_line(r, "reservation", OPTIONAL, 100, &launch->reservation);
}

/* A worker is like the first node unless it is told otherwise. */
static bool input_workers(struct request *r, struct launch *launch)
{
    launch->worker_gpus = launch->gpus;
    launch->worker_cpus = launch->cpus;
    launch->worker_memory_gib = launch->memory_gib;
    if (!input_amount(r, "min_workers", "Workers", 0, &launch->min_workers))
        return false;
    launch->max_workers = launch->min_workers;
    return input_amount(r, "max_workers", "Workers", 0, &launch->max_workers)
        && input_amount(r, "worker_gpus", "GPUs", 0, &launch->worker_gpus)
        && input_amount(r, "worker_cpus", "CPUs", 1, &launch->worker_cpus)
        && input_amount(r, "worker_memory_gib", "Memory", 0, &launch->worker_memory_gib)
        && input_amount(r, "worker_idle_seconds", "Seconds", 1, &launch->worker_idle_seconds);
}

static bool input_service(struct request *r, struct launch *launch)
{
    int64_t idle_minutes = 0;

    launch->starts_on_request = input_flag(r, "start_on_request");
    if (!input_amount(r, "idle_minutes", "Minutes", 0, &idle_minutes))
        return false;
    launch->idle_seconds = idle_minutes * MINUTE;
    return input_line(r, "address", OPTIONAL, 100, &launch->address_name)
        && input_future(r, "until", &launch->keep_until);
}

/* The terminal then has that job's group and folder. */
static bool input_host(struct ctx *c, struct request *r, struct launch *launch)
{
    const char *label;

    if (!input_line(r, "job", OPTIONAL, 40, &label))
        return false;
    if (!*label)
        return true;
    if (!launch->kind->is_terminal)
        return fail_field(c, "job", "Only a terminal can join a job that is running.");
    if (!job_find(c, label, &launch->host) || !job_check_takes_steps(c, &launch->host))
        return false;
    launch->group = launch->host.account;
    if (!*launch->name)
        launch->name = CONCAT(c, "Shell in job ", launch->host.label);
    if (!*launch->directory)
        j_set(launch->form, "folder", launch->host.details->folder);
    return true;
}

bool launch_read_form(struct ctx *c, struct request *r, struct launch *launch)
{
    const char *kind, *key = input_header(r, "idempotency-key");

    if (!input_line(r, "kind", REQUIRED, 100, &kind))
        return false;
    if (!app_kind_named(kind))
        return fail_field(c, "kind", "There is no kind of app called %s here.", kind);
    *launch = launch_new(c, app_kind_named(kind));
    launch->form = form_to_keep(c, r);
    launch->is_shared = input_flag(r, "shared");
    launch->checks_secret = input_flag(r, "checks_secret");
    launch->installs = input_flag(r, "install");
    launch->once = key ? key : input_bytes(r, "once").data;
    return input_resources(c, r, launch) && input_image(r, &launch->image)
        && input_line(r, "name", OPTIONAL, 60, &launch->name) && input_line(r, "group", OPTIONAL, 100, &launch->group)
        && input_line(r, "environment", OPTIONAL, 1000, &launch->environment)
        && input_line(r, "folder", OPTIONAL, 1000, &launch->directory)
        && input_lines(r, "command", launch->kind->takes_command ? REQUIRED : OPTIONAL, 8000, &launch->command)
        && input_workers(r, launch) && input_service(r, launch) && input_host(c, r, launch);
}
