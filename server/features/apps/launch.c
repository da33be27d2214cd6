/* Starts an app: first its row, then its job. */
#include "server/features/apps/launch.h"

#include "agent/client.h"
#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/mirror.h"
#include "server/features/apps/services.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/watcher.h"
#include "server/features/submit/submit.h"

#include <sys/param.h>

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

/* A service counts once, with two jobs or none. */
static bool check_count(struct ctx *c, const struct launch *launch)
{
    int64_t live;

    return db_one(
               c,
               "SELECT (SELECT count(*) FROM app INDEXED BY app_live WHERE ended_at IS NULL AND person_id = :me AND service_id IS NULL)"
               " + (SELECT count(*) FROM service_status WHERE person_id = :me AND state != 'stopped' AND name != :address_name)",
               IN(launch->address_name), OUT(&live))
        && (live < app_config.max_per_person
            || fail(c, E_CONFLICT, "You have as many apps as one person may (%" PRId64 "). Stop one first.", live));
}

/* A service's apps share a key for links, since the job may change before a link is followed. */
static bool insert(struct ctx *c, struct launch *launch, const char *key)
{
    const char *title = *launch->name         ? launch->name
                      : *launch->address_name ? launch->address_name
                                              : launch->kind->title;
    int64_t team_id;

    launch->label = app_new_label(c, launch->kind->name, LABEL_DIGITS);
    launch->secret = secret_new(c);
    return choose_team(c, launch, &team_id)
        && db_one(
               c,
               "INSERT INTO app (person_id, team_id, once_key, kind, name, label, folder, secret, link_key,"
               " is_shared, form, is_terminal, service_id, has_workers, created_at) VALUES (:me, :team_id, :key, :name, :title, :label, :folder,"
               " :secret, coalesce((SELECT link_key FROM app WHERE service_id = :service_id), :link_key), :is_shared, :form, :is_terminal,"
               " nullif(:service_id, 0), :max_workers > 0, :now) RETURNING id",
               IN(team_id, key, launch->kind->name, title, launch->label, launch->folder, launch->secret,
                  NAMED(link_key, secret_new(c)), launch->is_shared, NAMED(form, j_dump(c, launch->form)),
                  launch->kind->is_terminal, launch->service_id, launch->max_workers),
               OUT(&launch->id))
        && (!launch->host.label || join_host(c, launch));
}

/* The same form, sent twice, finds its row. */
static bool claim_row(struct ctx *c, struct launch *launch, bool *is_new)
{
    const char *key =
        secret_hash(c, *launch->once ? text_format(c, "%s %s", launch->kind->name, launch->once) : secret_new(c));

    *is_new = !db_one(c, "SELECT id, service_id FROM app WHERE person_id = :me AND once_key = ?", IN(key),
                      OUT(&launch->id, &launch->service_id));
    return !*is_new
        || (recover_from(c, E_NOT_FOUND) && check_count(c, launch)
            && (!*launch->address_name || service_claim(c, launch->address_name, &launch->service_id))
            && insert(c, launch, key));
}

/* The user has not seen the script. */
static bool without_line(struct ctx *c)
{
    if (text_equal(c->error.field, "script")) {
        c->error.field = NULL;
        if (text_starts(c->error.message, "Line ") && strstr(c->error.message, ": "))
            c->error.message = strstr(c->error.message, ": ") + 2;
    }
    return false;
}

/* A job that may exist keeps its row, and the watcher finds it by its name. */
static bool report_refusal(struct ctx *c, const struct launch *launch)
{
    if (c->error.code == E_UNCERTAIN || c->error.code == E_INTERNAL)
        return false;
    struct error error = recover(c);
    if (!db_run(c, "DELETE FROM app WHERE id = ? AND job_id IS NULL", IN(launch->id))
        || !db_run(
            c,
            "DELETE FROM service WHERE id = :service_id AND NOT EXISTS (SELECT 1 FROM app WHERE service_id = :service_id)",
            IN(launch->service_id)))
        return false;
    c->error = error;
    return without_line(c);
}

static bool send_job(struct ctx *c, const struct launch *launch)
{
    struct submission submission = {.script = launch_script(c, launch),
                                    .group = launch->group,
                                    .folder = launch->directory,
                                    .once = launch->label,
                                    .must_fit = true,
                                    .environment = launch_variables(c, launch)};

    if (!jobs_submit(c, &submission))
        return report_refusal(c, launch);
    worker_wake(&app_watcher);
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

/* Ray would go on asking for a worker that no node can hold. */
static bool check_worker_fits(struct ctx *c, const struct launch *launch)
{
    if (!launch->max_workers
        || jobs_check_fit(c, &(struct submission){launch_worker_script(c, launch), launch->group, launch->directory,
                                                  .must_fit = true}))
        return true;
    return without_line(c) || (c->error.code == E_INVALID && reword(c, "A worker could not run. %s", c->error.message));
}

/* A service's job does not outlast its last day. */
static bool prepare(struct ctx *c, struct launch *launch, int64_t keep_until)
{
    struct person me;
    json_t *made;

    if (!people_me_on_cluster(c, &me) || !mirror_require_cluster(c) || !settle_group(c, launch)
        || !agent_stream_files(c, "apps.folder", OBJECT(c, {"user", J(me.username)}), (struct sink){0}, &made))
        return false;
    launch->folder = j_text(made, "folder");
    if (keep_until)
        launch->minutes = MIN(launch->minutes, MAX(keep_until - clock_now(), 0) / MINUTE + 1);
    return true;
}

bool apps_start(struct ctx *c, struct launch *launch)
{
    int64_t asked_minutes = launch->minutes;
    bool is_new;

    if (!launch_check(c, launch) || !prepare(c, launch, launch->keep_until) || !check_worker_fits(c, launch)
        || !tx_begin(c) || !tx_end(c, claim_row(c, launch, &is_new)))
        return false;
    worker_wake(&app_watcher);
    /* A service takes its new settings only if there may be a job that has them. */
    bool is_latest = is_new;
    if (is_new && !launch->host.label && !send_job(c, launch) && c->error.code != E_UNCERTAIN)
        return false;
    /* The portal may have been killed before it got that far. */
    if (!is_new
        && !db_one(
            c,
            "SELECT count(*) FROM app WHERE id = :id AND job_id IS NOT NULL AND ended_at IS NULL AND id = (SELECT max(id) FROM app WHERE service_id = :service_id)",
            IN(NAMED(id, launch->id), launch->service_id), OUT(&is_latest)))
        return false;
    struct error doubt = recover(c);
    launch->minutes = asked_minutes;
    if (launch->service_id && is_latest && !service_set(c, launch))
        return false;
    c->error = doubt;
    return !doubt.code;
}

static bool claim_next_row(struct ctx *c, struct launch *launch, int64_t last_app_id, const char *saved)
{
    if (!db_one(
            c,
            "SELECT id, is_shared FROM service_status WHERE person_id = :me AND last_app_id = :last_app_id AND launch = :saved",
            IN(last_app_id, saved), OUT(&launch->service_id, &launch->is_shared)))
        return recover_from(c, E_NOT_FOUND) && fail(c, E_CONFLICT, "The service was changed meanwhile.");
    return insert(c, launch, secret_hash(c, secret_new(c)));
}

bool apps_start_next(struct ctx *c, int64_t last_app_id, const char *saved, int64_t keep_until)
{
    struct launch launch;

    return launch_load(c, saved, &launch) && prepare(c, &launch, keep_until) && tx_begin(c)
        && tx_end(c, claim_next_row(c, &launch, last_app_id, saved)) && send_job(c, &launch);
}
