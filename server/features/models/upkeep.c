/* Keeps the catalogue fresh, looks for newer revisions, and removes what nobody uses. */
#include "server/features/models/models.h"

#include "base/log.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/features/models/hub.h"

enum { RETRY_SECONDS = 15 };

bool models_keep(struct ctx *c, const struct model *model)
{
    return db_run(c, "UPDATE model SET kept_at = :now, noticed_at = NULL WHERE id = ?", IN(model->id))
        && audit(c, "model.kept", model->repo.name, NULL);
}

bool models_pin(struct ctx *c, const struct model *model, bool is_pinned)
{
    return db_run(c, "UPDATE model SET is_pinned = :is_pinned, noticed_at = NULL WHERE id = :id",
                  IN(is_pinned, model->id))
        && audit(c, is_pinned ? "model.pinned" : "model.unpinned", model->repo.name, NULL);
}

/* To those who asked for it; with `or_admins`, to the admins if nobody did. */
static bool mail_askers(struct ctx *c, const struct model *model, const char *subject, const char *text, bool or_admins)
{
    json_t *askers, *asker;
    size_t i;

    if (!db_column(c,
                   "SELECT DISTINCT person.id FROM download JOIN model_asker USING (request_id)"
                   " JOIN person ON person.id = model_asker.person_id WHERE model_id = ?"
                   " AND download.state = 'applied' AND person.state = 'active' AND person.id <> :me",
                   IN(model->id), &askers))
        return false;
    json_array_foreach (askers, i, asker)
        if (!message_person(c, json_integer_value(asker), subject, text))
            return false;
    return json_array_size(askers) || !or_admins || message_admins(c, subject, text);
}

bool models_remove(struct ctx *c, const struct model *model, const char *why)
{
    return (db_one(c,
                   "UPDATE model SET state = 'removing', noticed_at = NULL, is_pinned = 0, used_at = 0 WHERE id = ?"
                   " AND id NOT IN wanted_model RETURNING id",
                   IN(model->id), OUT())
            || (recover_from(c, E_NOT_FOUND)
                && fail(c, E_CONFLICT, "Settle the open request for %s first.", model->repo.name)))
        && audit(c, "model.removed", model->repo.name, why) && task_add(c, &remove_model_task, model->id)
        && mail_askers(c, model, text_format(c, "%s is being removed from the cache", model->repo.name),
                       text_format(c,
                                   "%s is being removed from the cache%s. Jobs that load it from there will fail. You"
                                   " can ask for it again:\n%s",
                                   model->repo.name, why ? ", since nobody has used it" : " by an admin",
                                   site_link(c, "/models/new?repo=%s", url_encode(c, model->repo.name))),
                       false);
}

/* Setting the readers again clears a task that had failed on these files. */
static bool remove_files(struct ctx *c, int64_t id)
{
    struct model model;

    return models_get(c, id, &model) && models_call(c, "models.remove", &model, j_object(c), NULL)
        && models_scan(c, &model.repo) && (!model.is_restricted || task_add(c, &model_readers_task, id));
}

const struct task_kind remove_model_task = {"remove_model", "Remove a model from the cache", &download_lane,
                                            .run = remove_files};

bool models_preview_removals(struct ctx *c, json_t **rows)
{
    return db_rows(c,
                   "SELECT id, type, repo, size_bytes, nullif(used_at, 0) AS last_used_at, noticed_at,"
                   " max(expires_at, coalesce(noticed_at, :now) + :notice_seconds) AS removal_at"
                   " FROM removable_model ORDER BY removal_at, id",
                   IN(models.removes_unused, models.unused_seconds, models.notice_seconds), rows);
}

static bool give_notice(struct ctx *c, const struct model *model)
{
    const char *subject = text_format(c, "%s will be removed from the cache", model->repo.name);
    const char *text = text_format(
        c, "%s has not been used for a long time, and will be removed in %s. To stop that, use it or press Keep:\n%s",
        model->repo.name, clock_duration(c, models.notice_seconds), site_link(c, "%s", models_path(c, model->id)));
    return db_run(c, "UPDATE model SET noticed_at = :now WHERE id = ?", IN(model->id))
        && audit(c, "model.removal_announced", model->repo.name, NULL) && mail_askers(c, model, subject, text, true);
}

static bool evict(struct ctx *c)
{
    struct model model;
    json_t *rows, *row;
    size_t i;

    if (!db_run(c,
                "UPDATE model SET noticed_at = NULL WHERE id NOT IN (SELECT id FROM removable_model"
                " WHERE expires_at - :notice_seconds <= :now) AND noticed_at IS NOT NULL",
                IN(models.removes_unused, models.unused_seconds, models.notice_seconds))
        || !db_rows(c,
                    "SELECT id, noticed_at IS NOT NULL AS is_noticed FROM removable_model"
                    " WHERE expires_at - :notice_seconds <= :now AND coalesce(noticed_at + :notice_seconds,"
                    " 0) <= :now",
                    IN(models.removes_unused, models.unused_seconds, models.notice_seconds), &rows))
        return false;
    json_array_foreach (rows, i, row)
        if (!models_get(c, j_int(row, "id"), &model)
            || !(j_bool(row, "is_noticed") ? models_remove(c, &model, "unused") : give_notice(c, &model)))
            return false;
    return true;
}

struct schedule {
    int64_t last_at, next_at;
    bool is_failing;
};

/* Entries are judged only on access times that have just been read. */
static bool scan_when_due(struct ctx *c, struct schedule *schedule)
{
    int64_t now = clock_now();

    if (now >= schedule->last_at && now < schedule->next_at)
        return true;
    bool ok = models_scan(c, NULL);
    if (!ok && !schedule->is_failing)
        log_warning("The model cache cannot be scanned: %s", c->error.message);
    recover(c);
    *schedule = (struct schedule){now, now + (ok ? models.scan_seconds : RETRY_SECONDS), !ok};
    return !ok || (tx_begin(c) && tx_end(c, evict(c)));
}

static bool keep_up(struct ctx *c, void *schedule)
{
    bool has_news;

    return scan_when_due(c, schedule)
        && db_one(c,
                  "SELECT count(*) FROM model_asker JOIN request ON request.id = request_id"
                  " WHERE NOT is_told AND NOT request.state IN ('pending', 'approved', 'failed')",
                  IN(), OUT(&has_news))
        && (!has_news || (tx_begin(c) && tx_end(c, models_tell_askers(c))));
}

struct worker models_upkeep_worker = WORKER(.round = keep_up, .state = &(struct schedule){0}, .period_ms = 1000);

/* Asks about one entry a round, and about each once a day, whether the Hub answers or not. */
static bool check_upstream(struct ctx *c, void *state)
{
    struct model model;
    json_t *info;
    int64_t id;

    if (!db_one(c,
                "SELECT id FROM model WHERE state = 'ready' AND revision IS NOT NULL AND checked_at + ? <= :now"
                " ORDER BY checked_at LIMIT 1",
                IN(DAY), OUT(&id)))
        return recover_from(c, E_NOT_FOUND);
    if (!models_get(c, id, &model) || !db_run(c, "UPDATE model SET checked_at = :now WHERE id = ?", IN(id)))
        return false;
    if (!hub_describe(c, model.repo, "", false, &info)) {
        log_info("No news of %s: %s", model.repo.name, recover(c).message);
        return true;
    }
    return db_run(c,
                  "UPDATE model SET upstream_revision = :sha, licence = coalesce(licence, :licence),"
                  " is_gated = :is_gated, is_private = :private WHERE id = :id",
                  IN(j_text(info, "sha"), NAMED(licence, hub_licence(c, info)), NAMED(is_gated, hub_is_gated(info)),
                     j_bool(info, "private"), id));
}

struct worker models_upstream_worker = WORKER(.round = check_upstream, .period_ms = 1000);
