/* Turns the form into a job. What the user typed travels in the job's environment, never in its script. */
#include "server/features/apps/apps.h"

#include "agent/client.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/watcher.h"
#include "server/features/jobs/jobs.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"
#include "slurm/sbatch.h"
#include "slurm/shell.h"

enum { DEFAULT_MINUTES = 120, DEFAULT_CPUS = 4, MAX_AMOUNT = 1000000 };

struct launch {
    const struct app_kind *kind;
    int64_t gpus, minutes, cpus, memory_gib, nodes;
    const char *name, *gpu_type, *partition, *qos, *reservation, *image, *group, *environment, *directory, *command,
        *once;
    json_t *form;
    bool is_shared, checks_secret, installs;
    struct job host; /* the running job that a terminal joins, if it has a label */

    int64_t id;
    const char *label, *folder, *secret;
};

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

static bool check_fits_kind(struct ctx *c, const struct launch *launch)
{
    const struct app_kind *kind = launch->kind;

    return (launch->nodes == 1 || kind->takes_nodes || fail_field(c, "nodes", "%s runs on one node.", kind->title))
        && (!*launch->image || !kind->takes_nodes
            || fail_field(c, "image", "%s starts its parts with srun, so it takes no image.", kind->title))
        && (!kind->is_terminal || (!*launch->image && !*launch->environment)
            || fail_field(c, *launch->image ? "image" : "environment",
                          "A terminal is a plain login shell. Start that in it."))
        && (!launch->checks_secret || kind->takes_command
            || fail_field(c, "checks_secret", "Only a command of your own can do without the guard."))
        && (!launch->installs || *kind->pip || *kind->conda
            || fail_field(c, "install", "The portal does not know how to install %s.", kind->title))
        && (!*launch->command || kind->takes_command || fail_field(c, "command", "%s takes no command.", kind->title))
        && (!launch->is_shared || kind->is_service
            || fail_field(c, "shared", "%s runs any code as you, so it cannot be opened to others.", kind->title));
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

    for (char **name = text_split(
             c,
             "gpus time cpus nodes memory_gib gpu_type partition qos reservation image name group environment folder",
             ' ');
         *name; name++)
        if (input_bytes(r, *name).size)
            j_set(form, *name, input_bytes(r, *name).data);
    return form;
}

static bool read_form(struct ctx *c, struct request *r, struct launch *launch)
{
    const char *kind, *key = input_header(r, "idempotency-key");

    if (!input_line(r, "kind", REQUIRED, 100, &kind))
        return false;
    *launch = (struct launch){app_kind_named(kind),
                              .minutes = DEFAULT_MINUTES,
                              .cpus = DEFAULT_CPUS,
                              .nodes = 1,
                              .form = form_to_keep(c, r),
                              .is_shared = input_flag(r, "shared"),
                              .checks_secret = input_flag(r, "checks_secret"),
                              .installs = input_flag(r, "install"),
                              .once = key ? key : input_bytes(r, "once").data};
    return (launch->kind || fail_field(c, "kind", "There is no kind of app called %s here.", kind))
        && input_amount(r, "gpus", "GPUs", 0, &launch->gpus)
        && input_amount(r, "minutes", "Minutes", 1, &launch->minutes) && input_time(c, r, &launch->minutes)
        && input_amount(r, "cpus", "CPUs", 1, &launch->cpus) && input_amount(r, "nodes", "Nodes", 1, &launch->nodes)
        && input_amount(r, "memory_gib", "Memory", 0, &launch->memory_gib)
        && input_word(r, "gpu_type", &launch->gpu_type) && input_word(r, "partition", &launch->partition)
        && input_line(r, "qos", OPTIONAL, 100, &launch->qos)
        && input_line(r, "reservation", OPTIONAL, 100, &launch->reservation) && input_image(r, &launch->image)
        && input_line(r, "name", OPTIONAL, 60, &launch->name) && input_line(r, "group", OPTIONAL, 100, &launch->group)
        && input_line(r, "environment", OPTIONAL, 1000, &launch->environment)
        && input_line(r, "folder", OPTIONAL, 1000, &launch->directory)
        && input_lines(r, "command", launch->kind->takes_command ? REQUIRED : OPTIONAL, 8000, &launch->command)
        && check_fits_kind(c, launch);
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

static const char *new_label(struct ctx *c, const struct app_kind *kind)
{
    return CONCAT(c, kind->name, "-",
                  text_hex(c, (struct bytes){crypto_sha256(c, bytes_of(secret_new(c))).data, LABEL_DIGITS / 2}));
}

static bool choose_team(struct ctx *c, struct launch *launch, int64_t *team_id)
{
    return db_one(c,
                  "SELECT team.id, name FROM member JOIN team ON team.id = team_id WHERE person_id = :me"
                  " AND gid IS NOT NULL AND lower(?) IN ('', lower(name)) ORDER BY member.id",
                  IN(launch->group), OUT(team_id, &launch->group))
        || (recover_from(c, E_NOT_FOUND)
            && fail_field(c, "group", "You are not in %s%s.", *launch->group ? "the group " : "any group",
                          launch->group));
}

static bool join_host(struct ctx *c, const struct launch *launch)
{
    const struct job *host = &launch->host;

    return db_run(c,
                  "UPDATE app SET job_id = :base_id, host_job_id = :run_id, host_started_at = :started_at,"
                  " host_label = :label WHERE id = :id",
                  IN(host->base_id, host->details->run_id, host->details->started_at, host->label, launch->id))
        && audit(c, "app.started", text_format(c, "app %" PRId64, launch->id),
                 CONCAT(c, launch->kind->name, ", in job ", host->label));
}

static bool insert(struct ctx *c, struct launch *launch, int64_t team_id, const char *key)
{
    int64_t live;

    launch->label = new_label(c, launch->kind);
    launch->secret = secret_new(c);
    return db_one(c, "SELECT count(*) FROM app INDEXED BY app_live WHERE ended_at IS NULL AND person_id = :me", IN(),
                  OUT(&live))
        && (live < app_config.max_per_person
            || fail(c, E_CONFLICT, "You have as many apps as one person may (%" PRId64 "). Stop one first.", live))
        && db_one(
               c,
               "INSERT INTO app (person_id, team_id, once_key, kind, name, label, folder, secret, link_key,"
               " is_shared, form, is_terminal, created_at) VALUES (:me, :team_id, :key, :name, :title, :label, :folder,"
               " :secret, :link_key, :is_shared, :form, :is_terminal, :now) RETURNING id",
               IN(team_id, key, launch->kind->name, NAMED(title, *launch->name ? launch->name : launch->kind->title),
                  launch->label, launch->folder, launch->secret, NAMED(link_key, secret_new(c)), launch->is_shared,
                  j_dump(c, launch->form), launch->kind->is_terminal),
               OUT(&launch->id))
        && (!launch->host.label || join_host(c, launch));
}

/* The same form, sent twice, finds its row. */
static bool claim_row(struct ctx *c, struct launch *launch, bool *is_new)
{
    const char *key =
        secret_hash(c, *launch->once ? text_format(c, "%s %s", launch->kind->name, launch->once) : secret_new(c));
    int64_t team_id;

    *is_new = !db_one(c, "SELECT id FROM app WHERE person_id = :me AND once_key = ?", IN(key), OUT(&launch->id));
    return !*is_new
        || (recover_from(c, E_NOT_FOUND) && choose_team(c, launch, &team_id) && insert(c, launch, team_id, key));
}

static bool is_guarded(const struct launch *launch)
{
    return !launch->checks_secret && !launch->kind->checks_secret && !launch->kind->is_terminal;
}

static const char *write_script(struct ctx *c, const struct launch *launch)
{
    const char *partition = *launch->partition ? launch->partition : app_config.partition;
    struct buffer script = buffer_new(c);

    buffer_format(&script, "#!/bin/bash\n%s#SBATCH --job-name=%s --no-requeue --time=%" PRId64 "\n",
                  launch->kind->directives, launch->label, launch->minutes);
    buffer_format(&script, "#SBATCH --nodes=%" PRId64 " --ntasks-per-node=1 --cpus-per-task=%" PRId64 "\n",
                  launch->nodes, launch->cpus);
    buffer_add(&script, directives_write(c, "output", text_format(c, "%s/%s.log", launch->folder, launch->label)));
    if (launch->gpus)
        buffer_format(&script, "#SBATCH --gpus-per-node=%s%s%" PRId64 "\n", launch->gpu_type,
                      *launch->gpu_type ? ":" : "", launch->gpus);
    if (launch->memory_gib)
        buffer_format(&script, "#SBATCH --mem=%" PRId64 "G\n", launch->memory_gib);
    if (*partition)
        buffer_add(&script, directives_write(c, "partition", partition));
    if (*launch->qos)
        buffer_add(&script, directives_write(c, "qos", launch->qos));
    if (*launch->reservation)
        buffer_add(&script, directives_write(c, "reservation", launch->reservation));

    struct container container = container_for(c, launch->image, launch->gpus);
    const char *body = text_format(c, "app_main() {\n%s\n}\n\napp_guard=%s\n\n%s", launch->kind->script,
                                   shell_quote(c, is_guarded(launch) ? app_guard() : ""), app_supervisor());
    if (container.command)
        body = text_format(c, "exec %s bash -c %s\n", container.command, shell_quote(c, body));
    buffer_format(&script, "%s\n%s", container.directives, body);
    return script.data;
}

static json_t *variables(struct ctx *c, const struct launch *launch)
{
    const struct port_range *ports = &app_config.ports;

    return OBJECT(c, {"APP_SECRET", J(launch->secret)}, {"APP_HOST", J(app_config.bind)},
                  {"APP_COMMAND", J(launch->command)}, {"APP_ENVIRONMENT", J(launch->environment)},
                  {"APP_FOLDER", J(launch->directory)}, {"APP_PROGRAM", J(launch->kind->program)},
                  {"APP_REPORT", J(text_format(c, "%s/%s.report", launch->folder, launch->label))},
                  {"APP_PORTS", J(text_format(c, "%" PRId64 " %" PRId64 " %" PRId64, ports->first, ports->last,
                                              ports->first + launch->id % (ports->last - ports->first + 1)))},
                  {"APP_BUSY_PERCENT", J(text_of_int(c, launch->kind->busy_percent))},
                  {"APP_KIND", J(launch->kind->name)}, {"APP_IS_TERMINAL", J(launch->kind->is_terminal ? "yes" : "")},
                  {"APP_PIP", J(launch->installs ? launch->kind->pip : "")},
                  {"APP_CONDA", J(launch->installs ? launch->kind->conda : "")},
                  {"APP_SAYS_READY", J(launch->kind->says_ready ? "yes" : "")});
}

/* A job that may exist keeps its row, and the watcher finds it by its name. */
static bool report_refusal(struct ctx *c, int64_t id)
{
    if (c->error.code == E_UNCERTAIN || c->error.code == E_INTERNAL)
        return false;

    struct error error = recover(c);
    if (!db_run(c, "DELETE FROM app WHERE id = ? AND job_id IS NULL", IN(id)))
        return false;
    if (text_equal(error.field, "script")) { /* which the user has not seen */
        error.field = NULL;
        if (text_starts(error.message, "Line ") && strstr(error.message, ": "))
            error.message = strstr(error.message, ": ") + 2;
    }
    c->error = error;
    return false;
}

static bool send_job(struct ctx *c, const struct launch *launch)
{
    struct submission submission = {.script = write_script(c, launch),
                                    .group = launch->group,
                                    .folder = launch->directory,
                                    .once = launch->label,
                                    .must_fit = true,
                                    .environment = variables(c, launch)};

    if (!jobs_submit(c, &submission))
        return report_refusal(c, launch->id);
    return tx_begin(c)
        && tx_end(c, db_run(c, "UPDATE app SET job_id = :job_id WHERE id = :id", IN(submission.job_id, launch->id))
                         && audit(c, "app.started", text_format(c, "app %" PRId64, launch->id),
                                  text_format(c, "%s, job %" PRId64 "%s", launch->kind->name, submission.job_id,
                                              launch->is_shared ? ", open to its group" : "")));
}

/* An app belongs to a group, so a default account that is none of theirs gives way to their first. */
static bool settle_group(struct ctx *c, struct launch *launch)
{
    const char *account = "";
    int64_t count;

    if (*launch->group)
        return true;
    return db_one(c, "SELECT count(*) FROM member WHERE person_id = :me", IN(), OUT(&count))
        && (count < 2 || plan_default_account(c, &account))
        && db_one(c,
                  "SELECT coalesce(max(name), '') FROM member JOIN team ON team.id = team_id WHERE person_id = :me"
                  " AND name = ?",
                  IN(account), OUT(&launch->group));
}

bool apps_launch(struct ctx *c, struct request *r, int64_t *id)
{
    struct launch launch;
    struct person me;
    json_t *made;
    bool is_new;

    if (!people_me_on_cluster(c, &me) || !read_form(c, r, &launch) || !input_host(c, r, &launch)
        || !mirror_require_cluster(c) || !settle_group(c, &launch)
        || !agent_stream_files(c, "apps.folder", OBJECT(c, {"user", J(me.username)}), (struct sink){0}, &made))
        return false;
    launch.folder = j_text(made, "folder");
    if (!tx_begin(c) || !tx_end(c, claim_row(c, &launch, &is_new))
        || (is_new && !launch.host.label && !send_job(c, &launch)))
        return false;
    worker_wake(&app_watcher);
    *id = launch.id;
    return true;
}
