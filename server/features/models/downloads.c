/* Carries out an approved request. The agent downloads; a task asks it how far it is, and queues itself again. */
#include "server/features/models/models.h"

#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

enum { MAX_RUNNING = 2, MAX_TRIES = 8, POLL_SECONDS = 1, FIRST_DELAY_SECONDS = 15 };

static bool model_of(struct ctx *c, int64_t request_id, struct model *model)
{
    int64_t id;

    return db_one(c, "SELECT model_id FROM model_download WHERE request_id = ?", IN(request_id), OUT(&id))
        && models_get(c, id, model);
}

bool models_plan_of(struct ctx *c, int64_t request_id, json_t **plan)
{
    const char *text;

    return db_one(c, "SELECT json_set(plan, '$.new_bytes', size_bytes) FROM model_download WHERE request_id = ?",
                  IN(request_id), OUT(&text))
        && j_parse(c, bytes_of(text), plan);
}

/* A download that is running keeps its turn, and its part of the budget. */
static bool take_turn(struct ctx *c, const struct request_row *request, int64_t size_bytes, bool *has_turn)
{
    int64_t others, reserved_bytes;
    bool is_running;
    json_t *cache;

    if (!models_cache(c, &cache)
        || !db_one(c,
                   "SELECT count(*), sum(size_bytes), max(request_id = ?) FROM download"
                   " WHERE state = 'approved' AND done_bytes IS NOT NULL",
                   IN(request->id), OUT(&others, &reserved_bytes, &is_running)))
        return false;
    int64_t taken_bytes = j_int(cache, "used_bytes") + reserved_bytes;
    *has_turn = is_running || others < MAX_RUNNING;
    return is_running || !*has_turn || !models.budget_bytes || taken_bytes + size_bytes <= models.budget_bytes
        || fail(c, E_TOO_LARGE, "The cache's budget is too small: this needs %s, and %s of %s is taken.",
                size_format(c, size_bytes), size_format(c, taken_bytes), size_format(c, models.budget_bytes));
}

/* False. Polling resets the task's own count of attempts, so the download keeps one. */
static bool record_failure(struct ctx *c, int64_t request_id, const json_t *outcome)
{
    const char *cause = or_empty(j_text(outcome, "cause"));
    int64_t failures;

    if (!db_one(c,
                "UPDATE model_download SET done_bytes = NULL, failures = failures + 1, cause = :cause"
                " WHERE request_id = :request_id RETURNING failures",
                IN(cause, request_id), OUT(&failures)))
        return false;
    if (!j_bool(outcome, "may_pass") || failures >= MAX_TRIES)
        return fail(c, E_CONFLICT, "%s", cause);
    ctx_set_error(c, E_UNAVAILABLE, NULL, "%s", cause);
    c->error.retry_after_seconds = (int64_t)FIRST_DELAY_SECONDS << (failures - 1);
    return false;
}

static bool advance(struct ctx *c, const struct request_row *request, bool *is_done)
{
    struct model model;
    json_t *arguments, *outcome;
    bool has_turn;

    *is_done = false;
    if (!model_of(c, request->id, &model) || !models_plan_of(c, request->id, &arguments)
        || !take_turn(c, request, j_int(arguments, "new_bytes"), &has_turn))
        return false;
    if (!has_turn)
        return true;
    j_set(arguments, "is_restricted", model.is_restricted);
    if (!models_call(c, "models.download", &model, arguments, &outcome))
        return false;
    *is_done = text_equal(j_text(outcome, "state"), "done");
    if (text_equal(j_text(outcome, "state"), "failed"))
        return record_failure(c, request->id, outcome);
    return db_run(c,
                  "UPDATE model_download SET done_bytes = iif(:is_done, size_bytes, max(0, min(size_bytes,"
                  " :done_bytes))), cause = NULL WHERE request_id = :id",
                  IN(*is_done, j_int(outcome, "done_bytes"), request->id));
}

static bool run_download(struct ctx *c, int64_t request_id)
{
    struct request_row request;
    bool is_done = true;

    if (!requests_get(c, request_id, &request))
        return false;
    if (!text_equal(request.state, "approved"))
        return true;
    return (request.steps_done || advance(c, &request, &is_done))
        && (is_done ? requests_apply(c, request_id)
                    : task_add_at(c, &download_task, request_id, clock_now() + POLL_SECONDS));
}

static bool note_what_came(struct ctx *c, const struct request_row *request)
{
    json_t *plan;

    return models_plan_of(c, request->id, &plan)
        && db_run(c,
                  "UPDATE model SET licence = :licence, kept_at = :now, checked_at = iif(:is_main, :now, 0),"
                  " upstream_revision = iif(:is_main, :revision, upstream_revision) WHERE id = (SELECT model_id"
                  " FROM model_download WHERE request_id = :id)",
                  IN(j_text(plan, "licence"), j_bool(plan, "is_main"), j_text(plan, "revision"), request->id));
}

/* Whoever asked for a private repository is let in with it, and for a gated one if they accepted. 0: nobody. */
static int64_t newcomer_of(const struct request_row *request)
{
    return j_bool(request->details, j_bool(request->details, "is_gated") ? "accepts_licence" : "is_private")
             ? request->person_id
             : 0;
}

static bool start_over(struct ctx *c, int64_t request_id)
{
    return db_run(c, "UPDATE model_download SET size_bytes = plan ->> 'size_bytes' WHERE request_id = ?",
                  IN(request_id))
        && requests_start_over(c, request_id);
}

static bool list_entry(struct ctx *c, const struct request_row *request)
{
    struct model model;
    bool is_listed;

    return model_of(c, request->id, &model) && models_apply_readers(c, model.id, newcomer_of(request))
        && models_scan(c, &model.repo)
        && db_one(c, "SELECT state = 'ready' FROM model WHERE id = ?", IN(model.id), OUT(&is_listed))
        && (is_listed
            || (start_over(c, request->id)
                && fail(c, E_NOT_FOUND, "The download has gone from the cache. A retry fetches it again.")));
}

/* run_download holds the steps back until the files are there. */
const struct request_step download_steps[] = {
    {"Download and verify the files", note_what_came},
    {"Open them to their readers, and list them", list_entry},
    {0},
};

static bool mark_failed(struct ctx *c, int64_t request_id, const char *cause)
{
    return db_run(c,
                  "UPDATE model_download SET done_bytes = NULL, failures = 0, cause = :cause"
                  " WHERE request_id = :request_id",
                  IN(cause, request_id))
        && requests_mark_failed(c, request_id, cause);
}

const struct task_lane download_lane = {"download"};
const struct task_kind download_task = {
    "download_model",    "Download a model",    &download_lane,
    .run = run_download, .failed = mark_failed, .retried = requests_mark_retried,
};

/* What a later request for the same repository has fetched is that request's. What has reached the cache already is
 * whole, and stays as an ordinary entry. */
static bool run_discard(struct ctx *c, int64_t request_id)
{
    struct model model;
    bool is_taken_over;

    return model_of(c, request_id, &model)
        && db_one(c,
                  "SELECT count(*) FROM download"
                  " WHERE model_id = ? AND state = 'approved' AND done_bytes IS NOT NULL",
                  IN(model.id), OUT(&is_taken_over))
        && (is_taken_over
            || (models_call(c, "models.discard", &model, j_object(c), NULL) && models_scan(c, &model.repo)))
        && (!model.is_restricted || task_add(c, &model_readers_task, model.id));
}

const struct task_kind discard_download_task = {"discard_download", "Stop and clear away a download", &download_lane,
                                                .run = run_discard};

bool models_cancel(struct ctx *c, int64_t request_id)
{
    struct request_row request;

    if (!db_one(c, "SELECT 1 FROM download WHERE request_id = ? AND (:admin OR person_id = :me)", IN(request_id),
                OUT()))
        return not_found(c, "You have no such download.");
    return requests_get(c, request_id, &request) && requests_cancel(c, &request)
        && audit(c, "model.download_cancelled", j_text(request.details, "repo"), NULL)
        && task_add(c, &discard_download_task, request_id);
}

static bool tell_admins_who_waits(struct ctx *c, int64_t request_id, const struct model *model)
{
    json_t *names;

    return db_column(c,
                     "SELECT username FROM model_asker JOIN person ON person.id = person_id"
                     " WHERE request_id = :request_id AND home IS NOT NULL AND person_id NOT IN (SELECT person_id"
                     " FROM model_reader WHERE model_id = :id AND allowed_at IS NOT NULL) ORDER BY username",
                     IN(request_id, model->id), &names)
        && (!json_array_size(names)
            || message_admins(
                c, text_format(c, "Readers are waiting for %s", model->repo.name),
                text_format(c, "It is cached, but closed to some who asked for it: %s. You can let them in here:\n%s",
                            j_join(c, names, ", "), site_link(c, "%s", models_path(c, model->id)))));
}

bool models_announce(struct ctx *c, const struct request_row *request)
{
    struct model model;

    return model_of(c, request->id, &model)
        && (!newcomer_of(request)
            || db_run(c,
                      "INSERT INTO model_reader (model_id, person_id, allowed_at) VALUES (:id, :person_id, :now)"
                      " ON CONFLICT DO UPDATE SET allowed_at = coalesce(allowed_at, :now)",
                      IN(model.id, request->person_id)))
        && (!model.is_restricted || tell_admins_who_waits(c, request->id, &model)) && models_tell_askers(c);
}

static bool tell_asker(struct ctx *c, const json_t *row)
{
    const char *repo = j_text(row, "repo"), *state = j_text(row, "state");
    int64_t person_id = j_int(row, "person_id");

    if (text_equal(state, "applied") && j_bool(row, "is_shut_out"))
        return message_person(
            c, person_id, text_format(c, "%s is cached, for those who are let in", repo),
            text_format(c, "You can read %s once an admin lets you in. The admins have been told.", repo));
    if (text_equal(state, "applied"))
        return message_person(c, person_id, text_format(c, "%s is ready", repo),
                              text_format(c, "%s is in the shared cache. This page shows how to load it:\n%s", repo,
                                          site_link(c, "%s", models_path(c, j_int(row, "model_id")))));
    /* Whoever made a request hears of a rejection with its reason. */
    return (j_bool(row, "is_owner") && text_equal(state, "rejected"))
        || message_person(c, person_id, text_format(c, "%s will not be cached", repo),
                          text_format(c, "The request for %s was %s. You can ask for it again:\n%s", repo, state,
                                      site_link(c, "/models")));
}

bool models_tell_askers(struct ctx *c)
{
    json_t *rows, *row;
    size_t i;

    if (!db_rows(c,
                 "SELECT request_id AS id, model_asker.person_id, model_id, state, details ->> 'repo' AS repo,"
                 " download.person_id = model_asker.person_id AS is_owner, (SELECT is_restricted FROM model"
                 " WHERE id = download.model_id) AND NOT EXISTS (SELECT 1 FROM model_reader AS reader"
                 " WHERE reader.model_id = download.model_id AND reader.person_id = model_asker.person_id"
                 " AND allowed_at IS NOT NULL) AND (SELECT home IS NOT NULL FROM person"
                 " WHERE id = model_asker.person_id) AS is_shut_out FROM download"
                 " JOIN model_asker USING (request_id) WHERE NOT is_told AND NOT is_open",
                 IN(), &rows))
        return false;
    json_array_foreach (rows, i, row)
        if (!tell_asker(c, row)
            || !db_run(c, "UPDATE model_asker SET is_told = 1 WHERE request_id = :id AND person_id = :person_id",
                       IN(j_int(row, "id"), j_int(row, "person_id"))))
            return false;
    return true;
}
