#include "server/features/apps/watcher.h"

#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/outbox.h"
#include "server/core/messages/recipient.h"
#include "server/core/mirror/mirror.h"
#include "server/features/apps/apps.h"
#include "server/features/apps/passes.h"
#include "server/features/apps/report.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/traffic.h"

/* Each app has its turn once in so many rounds: more often while it starts, and every round when it has just begun. */
enum { ROUND_MS = 500, READY_ROUNDS = 120, STARTING_ROUNDS = 10, EAGER_SECONDS = 60, RENEWAL_ROUNDS = 4 };

static int64_t rounds;

bool watcher_find_unanswered(struct ctx *c, int64_t id)
{
    int64_t job_id;

    if (!db_one(c,
                "SELECT base_id FROM app JOIN person ON person.id = person_id JOIN mirror.job INDEXED BY job_live"
                " ON NOT is_over AND job.username = person.username AND job.name = app.label"
                " WHERE app.id = ? AND app.job_id IS NULL",
                IN(id), OUT(&job_id)))
        return recover_from(c, E_NOT_FOUND);
    return db_run(c, "UPDATE app SET job_id = :job_id WHERE id = :id AND job_id IS NULL", IN(job_id, id));
}

static bool note_use(struct ctx *c, int64_t id)
{
    return db_run(c, "UPDATE app SET used_at = :now, warned_at = NULL WHERE id = ?", IN(id));
}

static bool note_problem(struct ctx *c, const json_t *app, const char *problem)
{
    return text_equal(or_empty(problem), or_empty(j_text(app, "problem")))
        || db_run(c, "UPDATE app SET problem = :problem WHERE id = :id AND ended_at IS NULL",
                  IN(problem, j_int(app, "id")));
}

static bool take_target(struct ctx *c, const json_t *app, const struct app_report *report)
{
    const char *address = NULL;

    return (!apps_are_proxied() || app_node_address(c, report->node, &address))
        && db_run(
               c,
               "UPDATE app SET node = :node, address = :address, port = :port, ready_at = coalesce(ready_at, :now), used_at = :now, warned_at = NULL"
               " WHERE id = :id AND ended_at IS NULL",
               IN(report->node, address, report->port, j_int(app, "id")));
}

/* More connections than the relay has made mean a tunnel, or a caller inside the cluster. */
static bool take_report(struct ctx *c, const json_t *app, bool *was_used)
{
    int64_t id = j_int(app, "id");
    struct app_report report;

    if (!app_report_read(c, j_text(app, "username"), j_text(app, "path"), j_text(app, "nodes"), &report))
        return recover_from(c, E_NOT_FOUND) /* the job has not written it yet, or has taken it back */
            && (!text_equal(j_text(app, "state"), "ready")
                || db_run(c, "UPDATE app SET port = NULL WHERE id = ?", IN(id)));
    *was_used = report.work != j_int(app, "work") || report.connections > traffic_connections(id);
    if (*was_used && !db_run(c, "UPDATE app SET work = :work WHERE id = :id", IN(report.work, id)))
        return false;
    if (!report.port || text_equal(j_text(app, "state"), "ready"))
        return true;
    *was_used = true;
    return take_target(c, app, &report);
}

static bool tell_owner(struct ctx *c, const json_t *app, const char *news, const char *lead)
{
    struct card card = card_new(c);
    struct recipient owner;
    json_t *destination;
    int64_t message_id;
    size_t i;

    if (!recipient_get(c, j_int(app, "person_id"), &owner))
        return false;
    card.title = text_format(c, "%s %s", j_text(app, "name"), news);
    card.lead = lead;
    card.url = site_link(c, "/apps/%" PRId64, j_int(app, "id"));
    card.url_label = "See the app";

    json_t *destinations = recipient_last_resort(c, &owner);
    json_array_foreach (destinations, i, destination)
        if (!outbox_add(c, json_string_value(destination), owner.username, "app", &card, &message_id))
            return false;
    return true;
}

/* Someone may have pressed "Keep it running" since the row was read. */
static bool act_on_idleness(struct ctx *c, const json_t *app)
{
    const char *limit = clock_duration(c, app_config.idle_seconds);
    int64_t id = j_int(app, "id");
    bool is_warned;

    if (!db_one(c,
                "SELECT warned_at IS NOT NULL FROM app WHERE id = :id AND ended_at IS NULL"
                " AND used_at <= :now - :warning_seconds",
                IN(id, NAMED(warning_seconds, app_config.idle_seconds - app_config.warning_seconds)), OUT(&is_warned)))
        return recover_from(c, E_NOT_FOUND);
    if (is_warned)
        return apps_end(c, id, text_format(c, "It was stopped after %s without use.", limit))
            && tell_owner(c, app, "was stopped", text_format(c, "It had not been used for %s.", limit));
    return db_run(c, "UPDATE app SET warned_at = :now WHERE id = ?", IN(id))
        && tell_owner(c, app, "is idle and will be stopped",
                      text_format(c, "It stops in %s, unless you use it or press \"Keep it running\" on its page.",
                                  clock_duration(c, app_config.warning_seconds)));
}

static bool follow_running(struct ctx *c, const json_t *app)
{
    int64_t id = j_int(app, "id");
    bool is_ready = text_equal(j_text(app, "state"), "ready"), was_used = false;
    bool is_idle = app_config.idle_seconds && j_bool(app, "is_due")
                && !(is_ready && j_bool(app, "is_kept")); /* the keeper judges those */
    bool has_turn = (rounds + id) % (is_ready ? READY_ROUNDS : STARTING_ROUNDS) == 0;

    if (j_bool(app, "is_new_run"))
        return db_run(c,
                      "UPDATE app SET run_started_at = :start, port = NULL, used_at = :now, warned_at = NULL"
                      " WHERE id = :id",
                      IN(j_int(app, "start"), id));
    if ((has_turn || is_idle || j_bool(app, "is_warned")) && traffic_take_use(id))
        return note_use(c, id);
    if (!has_turn && (j_text(app, "problem") || !(is_idle || (!is_ready && j_bool(app, "is_young")))))
        return true;

    bool is_read = j_bool(app, "is_guest") || take_report(c, app, &was_used);
    struct error error = recover(c);
    if (!note_problem(c, app, is_read ? NULL : text_format(c, "The portal cannot follow it. %s", error.message)))
        return false;
    if (was_used)
        return note_use(c, id);
    /* A job is not called idle because the portal could not look. */
    return !is_idle || !(is_read || error.code == E_INVALID || error.code == E_FORBIDDEN)
        || (tx_begin(c) && tx_end(c, act_on_idleness(c, app)));
}

static bool follow_unseen(struct ctx *c, const json_t *app)
{
    struct contact contact;

    if (!j_bool(app, "is_overdue"))
        return watcher_find_unanswered(c, j_int(app, "id"));
    if (!mirror_contact(c, &contact))
        return false;
    return !contact.is_connected || apps_end(c, j_int(app, "id"), "Its job is not in Slurm's queue.");
}

static bool follow(struct ctx *c, const json_t *app)
{
    const char *state = j_text(app, "state");

    if (text_equal(state, "ended")) {
        traffic_take_use(j_int(app, "id"));
        return apps_end(c, j_int(app, "id"), NULL);
    }
    if (!j_bool(app, "has_job"))
        return follow_unseen(c, app);
    return text_equal(state, "queued") || follow_running(c, app);
}

static bool watch(struct ctx *c, void *state)
{
    json_t *apps, *app;
    size_t i;

    if (++rounds % RENEWAL_ROUNDS == 0 && !pass_renew_sessions(c, traffic_take_users(c)))
        return false;
    if (!db_rows(
            c,
            "SELECT id, person_id, username, name, folder || '/' || label || '.report' AS path, work,"
            " problem, nodes, state, has_job, started_at AS start, host_job_id IS NOT NULL AS is_guest,"
            " run_started_at IS NOT started_at AS is_new_run, EXISTS (SELECT 1 FROM service WHERE id = service_id AND launch IS NOT NULL) AS is_kept,"
            " started_at > :now - :eager_seconds AS is_young,"
            " created_at < :now - :unseen_seconds AS is_overdue, warned_at IS NOT NULL AS is_warned,"
            " :now >= iif(warned_at IS NULL, used_at + :quiet_seconds,"
            " warned_at + :warning_seconds) AS is_due FROM app_status WHERE id IN (SELECT id"
            " FROM app INDEXED BY app_live WHERE ended_at IS NULL)",
            IN(EAGER_SECONDS, NAMED(unseen_seconds, UNSEEN_JOB_SECONDS),
               NAMED(quiet_seconds, app_config.idle_seconds - app_config.warning_seconds), app_config.warning_seconds),
            &apps))
        return false;
    json_array_foreach (apps, i, app) {
        struct ctx step = ctx_child(c);

        ctx_return(c, &step, follow(&step, app));
    }
    return !c->error.code;
}

struct worker app_watcher = WORKER(.round = watch, .period_ms = ROUND_MS);
