#include "server/features/apps/services.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/features/apps/apps.h"
#include "server/features/apps/settings.h"

/* Not LABEL_DIGITS, so that no service's label is an app's. */
enum { SERVICE_LABEL_DIGITS = 8, STOPPED_CARDS = 5 };

bool service_claim(struct ctx *c, const char *name, int64_t *id)
{
    return db_one(c,
                  "INSERT INTO service (person_id, name, label) VALUES (:me, :name, :label)"
                  " ON CONFLICT (person_id, name) DO UPDATE SET name = name RETURNING id",
                  IN(name, NAMED(label, app_new_label(c, name, SERVICE_LABEL_DIGITS))), OUT(id));
}

/* The app that it replaces goes on answering for a while, but to nobody whom the new one shuts out. */
static bool set_row(struct ctx *c, const struct launch *launch)
{
    return db_run(
               c,
               "UPDATE service SET launch = :saved, keep_until = nullif(:keep_until, 0), idle_seconds = :idle_seconds,"
               " starts_on_request = :starts_on_request, is_asleep = 0, used_at = NULL, failures = 0, retry_at = NULL,"
               " problem = NULL WHERE id = :service_id"
               " AND EXISTS (SELECT 1 FROM app WHERE id = :id AND end_cause IS NULL)",
               IN(NAMED(saved, launch->keep_until ? launch_save(c, launch) : NULL), launch->keep_until,
                  launch->idle_seconds, launch->starts_on_request, launch->service_id, NAMED(id, launch->id)))
        && db_run(
               c,
               "UPDATE app SET is_judged = 1, is_shared = is_shared AND :is_shared AND team_id = (SELECT team_id FROM app WHERE id = :id)"
               " WHERE service_id = :service_id AND id < :id AND (ended_at IS NULL OR NOT is_judged)",
               IN(launch->is_shared, NAMED(id, launch->id), launch->service_id))
        && audit(c, "service.set", text_format(c, "service %" PRId64, launch->service_id),
                 launch->keep_until ? CONCAT(c, launch->address_name, ", until ", clock_rfc3339(c, launch->keep_until))
                                    : launch->address_name);
}

bool service_set(struct ctx *c, const struct launch *launch)
{
    return tx_begin(c) && tx_end(c, set_row(c, launch));
}

bool service_end_apps(struct ctx *c, int64_t id, const char *cause)
{
    json_t *live, *app_id;
    size_t i;

    if (!db_column(c, "SELECT id FROM app WHERE service_id = ? AND ended_at IS NULL", IN(id), &live))
        return false;
    json_array_foreach (live, i, app_id)
        if (!apps_end(c, json_integer_value(app_id), cause))
            return false;
    return true;
}

static bool stop_row(struct ctx *c, int64_t id, const char *cause)
{
    bool is_stopped;

    if (!db_one(c, "SELECT state = 'stopped' FROM service_status WHERE id = ?", IN(id), OUT(&is_stopped)))
        return false;
    return is_stopped
        || (db_run(
                c,
                "UPDATE service SET launch = NULL, keep_until = NULL, is_asleep = 0, problem = :cause WHERE id = :id",
                IN(cause, id))
            && service_end_apps(c, id, cause)
            && db_run(c, "DELETE FROM app_pass WHERE app_id IN (SELECT id FROM app WHERE service_id = ?)", IN(id))
            && audit(c, "service.stopped", text_format(c, "service %" PRId64, id), cause));
}

bool service_stop(struct ctx *c, int64_t id, const char *cause)
{
    return tx_begin(c) && tx_end(c, stop_row(c, id, cause));
}

bool service_note_use(struct ctx *c, int64_t id)
{
    return db_run(c,
                  "UPDATE service SET used_at = iif(is_asleep OR used_at IS NULL, NULL, :now), is_asleep = 0"
                  " WHERE id = ? AND launch IS NOT NULL",
                  IN(id));
}

static bool complete(struct ctx *c, json_t *card)
{
    const char *state = j_text(card, "state"), *problem = j_text(card, "explanation");
    json_t *app = NULL;

    j_set(card, "url", apps_are_proxied() ? app_origin(c, j_text(card, "label")) : NULL);
    json_object_del(card, "label");
    if (!problem && !text_has_word("ready asleep", state) && !apps_find(c, j_int(card, "last_app_id"), &app)
        && !recover_from(c, E_NOT_FOUND))
        return false;
    json_object_del(card, "last_app_id");
    j_set(card, "explanation",
          text_equal(state, "asleep") ? "It holds no node while nobody uses it. The next request starts it."
          : problem                   ? problem
                                      : or_empty(j_text(app, "explanation")));
    return true;
}

bool services_list(struct ctx *c, json_t **cards)
{
    json_t *card;
    size_t i;

    if (!db_rows(
            c,
            "SELECT * FROM service_card WHERE id IN (SELECT id FROM service WHERE launch IS NOT NULL"
            " UNION SELECT service_id FROM app INDEXED BY app_live WHERE ended_at IS NULL AND (person_id = :me OR is_shared)"
            " UNION SELECT service_id FROM (SELECT service_id FROM app WHERE person_id = :me AND service_id IS NOT NULL"
            " GROUP BY service_id ORDER BY max(id) DESC LIMIT :stopped_cards)) ORDER BY state = 'stopped', name",
            IN(STOPPED_CARDS), cards))
        return false;
    json_array_foreach (*cards, i, card)
        if (!complete(c, card))
            return false;
    return true;
}

bool services_find(struct ctx *c, int64_t id, json_t **card)
{
    return (db_row(c, "SELECT * FROM service_card WHERE id = ?", IN(id), card)
            || not_found(c, "There is no such service among those that you can see."))
        && complete(c, *card);
}
