#include "server/features/apps/services.h"

#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/apps/apps.h"
#include "server/features/apps/settings.h"
#include "server/features/apps/traffic.h"

#include <sys/param.h>

enum { ROUND_MS = 1000, MAX_FAILURES = 5, FIRST_DELAY_SECONDS = 15, OUTAGE_DELAY_SECONDS = 10 };
#define LEAST_LEAD_SECONDS (5 * MINUTE)
#define HEALTHY_SECONDS (5 * MINUTE) /* a job that was ready for less, and ended by itself, has failed */
#define USE_STEP_SECONDS 10          /* so that steady traffic is not a write each round */

static int64_t keeper_started_at; /* nobody could call a service while the portal was down */

struct service {
    int64_t id, person_id, keep_until, idle_seconds, used_at, failures, retry_at, last_app_id, ready_app_id;
    const char *name, *username, *launch;
    bool starts_on_request, is_asleep, is_usable;
};

#define COLUMN(member) FIELD(struct service, member)
static const struct db_field columns[] = {
    COLUMN(id),
    COLUMN(person_id),
    COLUMN(keep_until),
    COLUMN(idle_seconds),
    COLUMN(used_at),
    COLUMN(failures),
    COLUMN(retry_at),
    COLUMN(last_app_id),
    COLUMN(ready_app_id),
    COLUMN(name),
    COLUMN(username),
    COLUMN(launch),
    COLUMN(starts_on_request),
    COLUMN(is_asleep),
    COLUMN(is_usable),
    {0},
};

static bool load(struct ctx *c, int64_t id, struct service *service)
{
    struct {
        ITEMS(struct service);
    } found;

    if (!db_structs(
            c,
            "SELECT id, person_id, keep_until, idle_seconds, used_at, failures, retry_at, last_app_id, ready_app_id, name,"
            " username, launch, starts_on_request, is_asleep, is_usable FROM service_status WHERE id = ?",
            IN(id), columns, &found))
        return false;
    *service = found.count ? found.items[0] : (struct service){0};
    return true;
}

static bool tell_owner(struct ctx *c, const struct service *service, const char *news, const char *cause)
{
    return message_person(c, service->person_id, text_format(c, "Your service %s %s", service->name, news),
                          text_format(c, "%s\n\n%s", cause, site_link(c, "/services/%" PRId64, service->id)));
}

static bool give_up(struct ctx *c, struct service *service, const char *cause)
{
    service->launch = NULL;
    return service_stop(c, service->id, cause) && tell_owner(c, service, "was stopped", cause);
}

static bool delay(struct ctx *c, struct service *service, int64_t seconds, const char *problem)
{
    service->retry_at = clock_now() + seconds;
    return db_run(
        c,
        "UPDATE service SET failures = :failures, retry_at = :retry_at, problem = :problem WHERE id = :id AND launch IS NOT NULL",
        IN(service->failures, service->retry_at, problem, service->id));
}

/* While an earlier job still answers, the service is not given up. */
static bool count_failure(struct ctx *c, struct service *service, const char *what)
{
    service->failures = MIN(service->failures + 1, MAX_FAILURES);
    if (service->failures < MAX_FAILURES)
        return delay(c, service, FIRST_DELAY_SECONDS << (service->failures - 1),
                     CONCAT(c, what, " It will be tried again."));
    const char *cause = text_format(c, "It failed %d times in a row. %s", MAX_FAILURES, what);
    if (!service->ready_app_id)
        return give_up(c, service, cause);
    cause = CONCAT(c, cause, " An earlier job still answers, and no other is sent until that one ends.");
    return delay(c, service, 0, cause) && tell_owner(c, service, "has no next job", cause);
}

/* Whoever cancels its job, the owner or an admin, means it. */
static bool judge(struct ctx *c, struct service *service, const json_t *app)
{
    const char *state = or_empty(j_text(app, "job_state")), *job = or_empty(j_text(app, "job"));

    if (!db_run(c, "UPDATE app SET is_judged = 1 WHERE id = ?", IN(j_int(app, "id"))))
        return false;
    bool is_ours = j_bool(app, "is_ended_by_portal"), has_been_ready = j_bool(app, "has_been_ready");
    if (is_ours && !has_been_ready && service->is_asleep)
        return true;
    if (!is_ours && text_equal(state, "CANCELLED"))
        return give_up(c, service, text_format(c, "Its job %s was cancelled.", job));
    if (text_has_word("PREEMPTED NODE_FAIL BOOT_FAIL", state) || j_int(app, "served") >= HEALTHY_SECONDS
        || (has_been_ready && (is_ours || text_equal(state, "TIMEOUT")))) {
        service->failures = 0;
        return delay(c, service, 0, NULL);
    }
    return count_failure(c, service,
                         text_format(c,
                                     has_been_ready ? "Its job %s ended soon after it was ready."
                                                    : "Its job %s ended before it was ready.",
                                     job));
}

/* How a job ended is known once Slurm has cleaned up after it, which is not waited for without end. */
static bool judge_ended_apps(struct ctx *c, struct service *service, bool *is_all_known)
{
    json_t *apps, *app;
    size_t i;

    if (!db_rows(
            c,
            "SELECT id, CAST(job_id AS TEXT) AS job, job_state, end_cause IS NOT NULL AS is_ended_by_portal, ended_at - ready_at AS served,"
            " ready_at IS NOT NULL AS has_been_ready,"
            " ended_at IS NOT NULL AND (is_over OR end_cause IS NOT NULL OR ended_at < :now - 120) AS is_known"
            " FROM app_status WHERE state = 'ended' AND id IN (SELECT id FROM app WHERE service_id = ? AND NOT is_judged) ORDER BY id",
            IN(service->id), &apps))
        return false;
    *is_all_known = true;
    json_array_foreach (apps, i, app) {
        *is_all_known &= j_bool(app, "is_known");
        if (service->launch && j_bool(app, "is_known") && !judge(c, service, app))
            return false;
    }
    return true;
}

/* An app that a later one has replaced ends when its last caller has gone. One that never got ready ends at once. */
static bool retire_replaced_apps(struct ctx *c, const struct service *service)
{
    json_t *ids, *id;
    size_t i;

    if (!db_column(
            c,
            "SELECT id FROM app WHERE service_id = :id AND ended_at IS NULL"
            " AND (id < :ready_app_id OR (ready_at IS NULL AND id < (SELECT max(id) FROM app WHERE service_id = :id AND job_id IS NOT NULL)))",
            IN(NAMED(id, service->id), service->ready_app_id), &ids))
        return false;
    json_array_foreach (ids, i, id)
        if (!traffic_connections(json_integer_value(id))
            && !apps_end(c, json_integer_value(id), "The service's next job has taken over."))
            return false;
    return true;
}

static bool follow_use(struct ctx *c, struct service *service)
{
    int64_t limit = service->idle_seconds ? service->idle_seconds : app_config.idle_seconds, now = clock_now();

    if (!service->used_at && service->ready_app_id && !service->is_asleep)
        return db_run(c, "UPDATE service SET used_at = :now WHERE id = ?", IN(service->id));
    if (!service->is_asleep && (!service->used_at || now - service->used_at < USE_STEP_SECONDS))
        return true;
    if (traffic_take_service_use(service->id) || traffic_connections(service->ready_app_id)) {
        service->is_asleep = false;
        return service_note_use(c, service->id);
    }
    if (service->is_asleep || !limit || now - MAX(service->used_at, keeper_started_at) < limit)
        return true;
    const char *cause = text_format(c, "It had no request for %s.", clock_duration(c, limit));
    if (!service->starts_on_request)
        return give_up(c, service, cause);
    service->is_asleep = true;
    return db_run(c, "UPDATE service SET is_asleep = 1, problem = NULL WHERE id = ?", IN(service->id))
        && service_end_apps(c, service->id, cause);
}

/* The next job is sent twice as long ahead as the last took to queue and start, but in the second half of that one. */
static bool find_whether_due(struct ctx *c, const struct service *service, bool *is_due)
{
    int64_t ends_at, lead;
    bool is_ready;

    if (!db_one(
            c,
            "SELECT state = 'ready' AND limit_seconds > 0, started_at + limit_seconds,"
            " min(max(:least_lead_seconds, 2 * (ready_at - created_at)), json_extract(:launch, '$.minutes') * 30) FROM app_status"
            " WHERE state != 'ended' AND id IN (SELECT id FROM app WHERE service_id = :id AND ended_at IS NULL) ORDER BY id DESC",
            IN(NAMED(least_lead_seconds, LEAST_LEAD_SECONDS), service->launch, service->id),
            OUT(&is_ready, &ends_at, &lead))) {
        *is_due = true;
        return recover_from(c, E_NOT_FOUND);
    }
    *is_due = is_ready && ends_at < service->keep_until && ends_at - clock_now() <= lead;
    return true;
}

static const char *reason_to_stop(const struct service *service)
{
    return clock_now() > service->keep_until ? "Its last day has passed."
         : !app_config.restart_seconds       ? "The site no longer lets services be started again."
         : !service->is_usable               ? "You are no longer an active member of the group that it ran in."
                                             : NULL;
}

static bool decide(struct ctx *c, int64_t id, struct service *service, bool *is_due)
{
    bool is_all_known;

    if (!load(c, id, service) || !retire_replaced_apps(c, service))
        return false;
    if (!service->launch)
        return true;
    if (reason_to_stop(service))
        return give_up(c, service, reason_to_stop(service));
    if (!judge_ended_apps(c, service, &is_all_known) || (service->launch && !follow_use(c, service)))
        return false;
    return !service->launch || service->is_asleep || !is_all_known || clock_now() < service->retry_at
        || (service->failures == MAX_FAILURES && service->ready_app_id) || find_whether_due(c, service, is_due);
}

static bool take_outcome(struct ctx *c, struct service *service, struct error error)
{
    const char *saved = service->launch;

    if (!load(c, service->id, service))
        return false;
    if (!text_equal(saved, service->launch) || error.code == E_CONFLICT)
        return true;
    if (!error.code || error.code == E_UNCERTAIN)
        return delay(c, service, 0, NULL);
    if (error.code == E_UNAVAILABLE)
        return delay(c, service, OUTAGE_DELAY_SECONDS, CONCAT(c, "Its next job cannot be sent yet. ", error.message));
    return count_failure(
        c, service,
        CONCAT(c, "Its next job was refused. ", error.code == E_INTERNAL ? "The portal has a fault." : error.message));
}

/* It acts as the owner, since who may use a service depends on who asks. */
static bool keep(struct ctx *c, const json_t *row)
{
    struct service service;
    bool is_due = false;

    c->actor = (struct actor){j_int(row, "person_id"), j_text(row, "username")};
    if (!tx_begin(c) || !tx_end(c, decide(c, j_int(row, "id"), &service, &is_due)))
        return false;
    if (!is_due)
        return true;
    struct error error =
        apps_start_next(c, service.last_app_id, service.launch, service.keep_until) ? (struct error){0} : recover(c);
    if (!tx_begin(c) || !tx_end(c, take_outcome(c, &service, error)))
        return false;
    return error.code != E_INTERNAL || fail(c, E_INTERNAL, "%s", error.message);
}

static bool keep_all(struct ctx *c, void *state)
{
    json_t *rows, *row;
    size_t i;

    keeper_started_at = keeper_started_at ? MIN(keeper_started_at, clock_now()) : clock_now();
    if (!db_rows(
            c,
            "SELECT service.id, person_id, username FROM service JOIN person ON person.id = person_id WHERE launch IS NOT NULL"
            " OR service.id IN (SELECT service_id FROM app INDEXED BY app_live WHERE ended_at IS NULL GROUP BY service_id HAVING count(*) > 1)",
            IN(), &rows))
        return false;
    json_array_foreach (rows, i, row) {
        struct ctx step = ctx_child(c);
        ctx_return(c, &step, keep(&step, row));
    }
    return !c->error.code;
}

struct worker service_keeper = WORKER(.round = keep_all, .period_ms = ROUND_MS);
