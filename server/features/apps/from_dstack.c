/* Starts the app that a dstack service or dev environment has been turned into. */
#include "server/features/apps/apps.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/apps/launch.h"
#include "server/features/apps/settings.h"
#include "server/features/submit/submit.h"

#include <sys/param.h>

enum { SCALE_DOWN_SECONDS = 10 * MINUTE }; /* dstack's default */

static const char *why_not_kept(struct ctx *c, const struct launch *launch)
{
    return !launch->kind->is_service   ? "a dev environment is not started again"
         : !app_config.restart_seconds ? "this site does not let services be started again"
         : !apps_are_proxied()         ? "this site gives apps no addresses"
         : !*launch->address_name      ? "a service needs a name to be started again"
         : c->actor.capped_token_id    ? "this token has a cap on GPU-hours, which could not count later jobs"
                                       : NULL;
}

/* Only a file that asks for it is started again, since that holds GPUs for days and stores its open values. */
static void choose_keeping(struct ctx *c, const struct app_order *order, struct launch *launch, json_t *notes)
{
    const char *obstacle = why_not_kept(c, launch);

    if (!order->restarts && !order->scales_to_zero) {
        if (!order->minutes)
            j_push(notes, text_format(c, "It ends after %s. Set max_duration for longer%s.",
                                      clock_duration(c, launch->minutes * MINUTE),
                                      obstacle ? "" : ", or retry to have it started again"));
        return;
    }
    if (obstacle) {
        j_push(notes, text_format(c, "%s is ignored: %s. It ends after %s.", order->restarts ? "retry" : "scaling",
                                  obstacle, clock_duration(c, launch->minutes * MINUTE)));
        return;
    }
    launch->keep_until = clock_now() + app_config.restart_seconds;
    launch->starts_on_request = order->scales_to_zero;
    if (order->scales_to_zero) {
        int64_t asked = order->idle_seconds ? order->idle_seconds : SCALE_DOWN_SECONDS;

        launch->idle_seconds = app_config.idle_seconds ? MIN(asked, app_config.idle_seconds) : asked;
    }
    j_push(notes, text_format(c,
                              "It is started again until %s, or until you stop it. For so long the portal keeps its "
                              "commands and any values that were left open.",
                              clock_format(c, launch->keep_until, "%F")));
}

/* The file has no fields, so what an error says of the form's is about the file. */
static bool blame_file(struct ctx *c)
{
    if (c->error.code == E_INVALID && !text_has_word("group folder", or_empty(c->error.field)))
        c->error.field = "script";
    return false;
}

static bool read_order(struct ctx *c, const struct app_order *order, const struct submission *submission,
                       struct launch *launch)
{
    const struct app_kind *kind = app_kind_named(order->kind);

    if (!kind)
        return fail_field(c, "script", "This needs the kind of app called %s, which this site does not offer.",
                          order->kind);
    *launch = launch_new(c, kind);
    launch->name = order->name, launch->image = order->image, launch->command = order->command;
    launch->gpus = order->gpus, launch->gpu_type = order->gpu_type, launch->cpus = order->cpus;
    launch->partition = order->partition, launch->group = submission->group, launch->directory = submission->folder;
    launch->minutes = order->minutes ? order->minutes : launch->minutes;
    launch->prelude = order->prelude, launch->own_port = order->port;
    launch->installs = *kind->pip || *kind->conda;
    /* What follows the last directive runs before the image is entered, and before the guard. */
    launch->directives = CONCAT(c, order->directives, order->setup);
    if (kind->is_service && apps_are_proxied())
        launch->address_name = order->name;
    if (kind->is_terminal)
        j_set(launch->form, "folder",
              *submission->folder && !strchr("/~", *order->shell_folder)
                  ? CONCAT(c, submission->folder, "/", order->shell_folder)
              : *order->shell_folder ? order->shell_folder
                                     : submission->folder);
    if (order->idle_seconds && !kind->is_service)
        j_push(submission->notes,
               app_config.idle_seconds
                   ? text_format(c, "inactivity_duration is ignored: this site stops an app after %s without use.",
                                 clock_duration(c, app_config.idle_seconds))
                   : "inactivity_duration is ignored: this site does not stop idle apps.");
    choose_keeping(c, order, launch, submission->notes);
    return launch_check(c, launch) || blame_file(c);
}

/* The folder for logs may not have been made yet, so the home stands in for it. */
static bool describe(struct ctx *c, const struct app_order *order, struct submission *submission, const char **log)
{
    struct launch launch;
    struct person me;

    if (!people_me_on_cluster(c, &me) || !read_order(c, order, submission, &launch))
        return false;
    launch.label = *order->name ? order->name : order->kind;
    launch.folder = me.home;
    submission->script = launch_script(c, &launch);
    *log = CONCAT(c, me.home, "/.gatehouse-apps/", order->kind, "-*.log");
    return true;
}

static bool start(struct ctx *c, const struct app_order *order, struct submission *submission, json_t **card)
{
    struct launch launch;

    if (!read_order(c, order, submission, &launch))
        return false;
    launch.variables = submission->environment;
    if (*submission->once) /* a form keeps its key when its text is changed */
        launch.once = secret_hash(c, CONCAT(c, submission->once, "\n", submission->folder, "\n", submission->script));
    if (!apps_start(c, &launch))
        return blame_file(c);
    if (!db_one(c, "SELECT coalesce(job_id, 0) FROM app WHERE id = ?", IN(launch.id), OUT(&submission->job_id)))
        return false;
    if (!submission->job_id)
        return fail(c, E_UNAVAILABLE, "This was sent before, and Slurm has not answered yet. Look under Apps.");
    return apps_find(c, launch.id, card);
}

const struct app_starter apps_for_dstack = {describe, start};
