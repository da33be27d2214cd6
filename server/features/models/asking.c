/* The request kind "model", up to its approval. */
#include "server/features/models/models.h"

#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/models/hub.h"

#define JOINED "You have joined that request, and will be told when it is done."

static struct repo repo_of(const json_t *details)
{
    return (struct repo){j_text(details, "type"), j_text(details, "repo")};
}

static bool make_plan(struct ctx *c, const struct wish *wish, json_t **plan)
{
    json_t *info, *inventory;

    if (!hub_describe(c, wish->repo, wish->revision, true, &info))
        return invalid_if_not_found(c, text_ends(c->error.message, "revision.") ? "revision" : "repo");
    if (!hub_inventory(c, wish->repo.type, info, &inventory))
        return false;
    *plan = hub_plan(c, info, wish, inventory);
    return true;
}

/* Another client may have fetched only part of a snapshot. Without the Hub's word, it passes for whole. */
static bool lacks_files(struct ctx *c, const struct wish *wish)
{
    json_t *plan = NULL;

    if (make_plan(c, wish, &plan))
        return j_int(plan, "missing_count") > 0;
    recover(c);
    return false;
}

/* An empty revision stands for the main branch. An entry that is hidden from the actor counts as absent. */
static bool check_not_cached(struct ctx *c, struct wish wish)
{
    const char *state;

    if (!db_one(c,
                "SELECT repo, state, iif(:revision IN ('', 'main'), revision, :revision) FROM visible_model"
                " WHERE type = :type AND repo = :name AND revision IS NOT NULL AND (state = 'removing'"
                " OR state = 'ready' AND (:revision IN ('', 'main') AND has_main OR :revision IN (SELECT value"
                " FROM json_each(revisions))))",
                IN(wish.revision, wish.repo.type, wish.repo.name), OUT(&wish.repo.name, &state, &wish.revision)))
        return recover_from(c, E_NOT_FOUND);
    return text_equal(state, "ready")
             ? lacks_files(c, &wish) || fail(c, E_CONFLICT, "%s is already cached.", wish.repo.name)
             : fail(c, E_CONFLICT, "%s is being removed. Ask again when it has gone.", wish.repo.name);
}

static bool add_asker(struct ctx *c, int64_t request_id, int64_t model_id, bool accepts_licence)
{
    struct model model;

    return db_run(c, "INSERT OR IGNORE INTO model_asker (request_id, person_id) VALUES (?, :me)", IN(request_id))
        && models_get(c, model_id, &model) && (!accepts_licence || !model.is_gated || models_accept_licence(c, &model));
}

bool models_joined(const struct ctx *c)
{
    return c->error.code == E_CONFLICT && text_ends(c->error.message, JOINED);
}

static bool covers(const json_t *open, const json_t *plan)
{
    return (text_equal(j_text(open, "revision"), j_text(plan, "revision"))
            || (j_bool(open, "is_main") && j_bool(plan, "is_main")))
        && (!json_array_size(j_get(open, "skipped")) || json_array_size(j_get(plan, "skipped")));
}

/* A repository has one open request at a time. Asking for the same again joins it, and is E_CONFLICT. Whoever
 * repeats their own pending request is given that one. */
static bool check_not_asked_for(struct ctx *c, const struct request_row *request)
{
    const json_t *plan = request->details;
    const char *name = j_text(plan, "repo");
    int64_t request_id, model_id;
    json_t *open;

    if (!db_one(c,
                "SELECT request_id, model_id FROM download JOIN model ON model.id = model_id"
                " WHERE folder = :folder AND is_open AND NOT (download.state = 'pending' AND person_id = :me"
                " AND summary = :summary AND reason = :reason)",
                IN(NAMED(folder, repo_folder(c, repo_of(plan))), request->summary, request->reason),
                OUT(&request_id, &model_id)))
        return recover_from(c, E_NOT_FOUND);
    if (!models_plan_of(c, request_id, &open))
        return false;
    if (!covers(open, plan))
        return fail(
            c, E_CONFLICT,
            "Another revision of %s, or fewer of its formats, has been asked for. Ask again when that is settled.",
            name);
    return tx_begin(c)
        && tx_end(c, add_asker(c, request_id, model_id, j_bool(plan, "accepts_licence"))
                         && audit(c, "model.request_joined", name, NULL))
        && fail(c, E_CONFLICT, "%s has already been asked for. " JOINED, name);
}

static bool plan_request(struct ctx *c, const struct wish *wish, struct request_row *request)
{
    if (!make_plan(c, wish, &request->details))
        return false;
    const json_t *plan = request->details;
    request->summary = text_format(c, "Cache the %s %s (%s)", wish->repo.type, j_text(plan, "repo"),
                                   j_bool(plan, "is_private") ? "private" : size_format(c, j_int(plan, "size_bytes")));
    return (j_int(plan, "file_count") || fail_field(c, "repo", "%s has no files.", j_text(plan, "repo")))
        && check_not_cached(c, (struct wish){repo_of(plan), j_text(plan, "revision"), wish->wants_all_formats});
}

static bool read_wish(struct ctx *c, struct request *r, struct wish *wish)
{
    const char *text, *type;
    json_t *cache;

    if (!models_cache(c, &cache) || !input_line(r, "repo", REQUIRED, 1000, &text)
        || !input_line(r, "type", OPTIONAL, 20, &type) || !input_line(r, "revision", OPTIONAL, 200, &wish->revision))
        return false;
    wish->repo.type = *type ? type : "model";
    wish->wants_all_formats = input_flag(r, "all_formats");
    wish->accepts_licence = input_flag(r, "accept_licence");
    return (text_equal(wish->repo.type, "model") || text_equal(type, "dataset")
            || fail_field(c, "type", "The type is model or dataset."))
        && hub_parse(c, text, j_text(cache, "endpoint"), wish);
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    struct wish wish;

    /* The cache is asked under the name as typed, which needs no Hub, and under the Hub's, which may be a new one. */
    return read_wish(c, r, &wish) && check_not_cached(c, wish) && plan_request(c, &wish, request)
        && check_not_cached(c, (struct wish){repo_of(request->details), wish.revision, wish.wants_all_formats})
        && (!j_bool(request->details, "is_gated") || wish.accepts_licence
            || fail_field(c, "accept_licence", "%s is gated. Read its licence on the Hub, and accept it here.",
                          j_text(request->details, "repo")))
        && check_not_asked_for(c, request);
}

bool models_ask_for_update(struct ctx *c, const struct model *model, struct request_row *request)
{
    bool may_approve;

    *request = (struct request_row){
        .kind = &model_request, .person_id = c->actor.id, .reason = "Update to the newest revision on the Hub."};
    return plan_request(c, &(struct wish){model->repo, ""}, request) && check_not_asked_for(c, request)
        && people_may_decide_for(c, c->actor.id, &may_approve) && tx_begin(c)
        && tx_end(c, requests_open(c, request)
                         && (!may_approve || !text_equal(request->state, "pending")
                             || requests_approve(c, NULL, request, "")));
}

static bool policy_approves(const json_t *plan, const json_t *cache)
{
    return j_bool(plan, "is_open") && !j_bool(plan, "lacks_sizes")
        && j_int(plan, "size_bytes") < models.approve_under_bytes
        && (!models.budget_bytes || j_int(cache, "used_bytes") + j_int(plan, "new_bytes") <= models.budget_bytes);
}

/* Whoever asks sees the details, and the site's token may read what they have no right to. */
static bool withhold_facts(struct ctx *c, const struct request_row *request)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(
        request->details, next, key,
        value) if (!text_has_word("type repo asked_revision is_main is_gated is_private accepts_licence", key))
        json_object_del(request->details, key);
    return requests_save_details(c, request);
}

static bool open_download(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    const json_t *plan = request->details;
    struct repo repo = repo_of(plan);
    int64_t model_id;
    bool is_wanted, is_restricted;
    json_t *cache;

    if (!models_cache(c, &cache)
        || !db_one(c,
                   "INSERT INTO model (folder, type, repo, is_gated, is_private) VALUES (:folder, :type, :name,"
                   " :is_gated, :is_private) ON CONFLICT DO UPDATE SET is_gated = excluded.is_gated,"
                   " is_private = excluded.is_private RETURNING id",
                   IN(NAMED(folder, repo_folder(c, repo)), repo.type, repo.name, j_bool(plan, "is_gated"),
                      j_bool(plan, "is_private")),
                   OUT(&model_id))
        || !db_one(c, "SELECT id IN wanted_model, is_restricted FROM model WHERE id = ?", IN(model_id),
                   OUT(&is_wanted, &is_restricted)))
        return false;
    *is_approved = !is_restricted && policy_approves(plan, cache);
    return (!is_wanted || fail(c, E_CONFLICT, "Someone has just asked for %s. Ask again to join them.", repo.name))
        && db_run(c,
                  "INSERT INTO model_download (request_id, model_id, plan, size_bytes) VALUES (:id, :model_id,"
                  " :plan, :new_bytes)",
                  IN(request->id, model_id, j_dump(c, plan), j_int(plan, "new_bytes")))
        && add_asker(c, request->id, model_id, j_bool(plan, "accepts_licence"))
        && (!j_bool(plan, "is_private") || withhold_facts(c, request));
}

static bool show_request(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *download, *plan, *cache;

    if (!db_row(c,
                "SELECT model_id, size_bytes, done_bytes, cause, (SELECT is_restricted FROM model"
                " WHERE id = model_id) AS is_restricted, (SELECT count(*) - 1 FROM model_asker"
                " WHERE request_id = :id) AS joined FROM model_download WHERE request_id = :id",
                IN(request->id), &download)
        || !models_plan_of(c, request->id, &plan))
        return false;
    j_set(r->view, "download", download);
    if (c->actor.is_admin || !j_bool(plan, "is_private"))
        j_set(r->view, "plan", plan);
    if (!c->actor.is_admin || !models_cache(c, &cache))
        return !c->error.code || recover_from(c, E_CONFLICT);
    int64_t size_bytes = j_int(plan, "new_bytes");
    j_set(cache, "is_short",
          (bool)(size_bytes > j_int(cache, "free_bytes")
                 || (models.budget_bytes && j_int(cache, "used_bytes") + size_bytes > models.budget_bytes)));
    j_set(r->view, "cache", cache);
    return true;
}

/* An entry that becomes restricted here is closed at once, however the download ends. */
static bool record_approval(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t model_id;
    bool is_closing;

    return db_one(c,
                  "UPDATE model SET is_restricted = is_restricted OR is_gated OR is_private, kept_at = :now,"
                  " noticed_at = NULL WHERE id = (SELECT model_id FROM model_download WHERE request_id = ?)"
                  " RETURNING id, is_restricted AND state = 'ready'",
                  IN(request->id), OUT(&model_id, &is_closing))
        && (!is_closing || task_add(c, &model_readers_task, model_id));
}

/* Discarding a download tidies up after any of its steps. */
static bool is_revocable(const struct request_row *request)
{
    return true;
}

static bool discard(struct ctx *c, const struct request_row *request)
{
    return task_add(c, &discard_download_task, request->id);
}

const struct request_kind model_request = {
    "model",
    download_steps,
    &download_task,
    .read = read_request,
    .opened = open_download,
    .show = show_request,
    .approved = record_approval,
    .is_revocable = is_revocable,
    .revoked = discard,
    .applied = models_announce,
};
