/* The request kind "model", up to its approval. */
#include "server/models/models.h"

#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"

#define JOINED "You have joined that request, and will hear by email."

static struct repo repo_of(const json_t *details)
{
    return (struct repo){j_text(details, "type"), j_text(details, "repo")};
}

/* An empty revision stands for the main branch. */
static bool check_not_cached(struct ctx *c, struct repo repo, const char *revision)
{
    const char *name, *state;

    if (!db_one(c,
                "SELECT repo, state FROM model WHERE type = ? AND repo = ? AND revision IS NOT NULL"
                " AND (state = 'removing' OR state = 'ready' AND (:revision IN ('', 'main') AND has_main"
                " OR :revision IN (SELECT value FROM json_each(revisions))))",
                IN(repo.type, repo.name, revision), OUT(&name, &state)))
        return recover_from(c, E_NOT_FOUND);
    return text_equal(state, "ready") ? fail(c, E_CONFLICT, "%s is already cached.", name)
                                      : fail(c, E_CONFLICT, "%s is being removed. Ask again when it has gone.", name);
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

/* A repository has one open request at a time. Asking for the same again joins it, and is E_CONFLICT. */
static bool check_not_asked_for(struct ctx *c, const json_t *plan)
{
    const char *name = j_text(plan, "repo"), *revision;
    int64_t request_id, model_id;

    if (!db_one(c,
                "SELECT request_id, model_id, details ->> 'revision' FROM " DOWNLOADS
                " JOIN model ON model.id = model_id WHERE folder = ? AND " DOWNLOAD_IS_OPEN,
                IN(repo_folder(c, repo_of(plan))), OUT(&request_id, &model_id, &revision)))
        return recover_from(c, E_NOT_FOUND);
    if (j_text(plan, "asked_revision")[0] && !text_equal(revision, j_text(plan, "revision")))
        return fail(c, E_CONFLICT, "Another revision of %s has been asked for. Ask again when that is settled.", name);
    return tx_begin(c)
        && tx_end(c, add_asker(c, request_id, model_id, j_bool(plan, "accepts_licence"))
                         && audit(c, "model.request_joined", name, NULL))
        && fail(c, E_CONFLICT, "%s has already been asked for. " JOINED, name);
}

static bool plan_request(struct ctx *c, const struct wish *wish, struct request_row *request)
{
    json_t *info;

    if (!hub_describe(c, wish->repo, wish->revision, true, &info))
        return invalid_if_not_found(c, text_ends(c->error.message, "revision.") ? "revision" : "repo");
    json_t *plan = request->details = hub_plan(c, info, wish);
    request->summary = text_format(c, "Cache the %s %s (%s)", wish->repo.type, j_text(plan, "repo"),
                                   size_format(c, j_int(plan, "size_bytes")));
    return (j_int(plan, "file_count") || fail_field(c, "repo", "%s has no files.", j_text(plan, "repo")))
        && check_not_cached(c, repo_of(plan), j_text(plan, "revision"));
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
    return read_wish(c, r, &wish) && check_not_cached(c, wish.repo, wish.revision) && plan_request(c, &wish, request)
        && check_not_cached(c, repo_of(request->details), wish.revision)
        && (!j_bool(request->details, "is_gated") || wish.accepts_licence
            || fail_field(c, "accept_licence", "%s is gated. Read its licence on the Hub, and accept it here.",
                          j_text(request->details, "repo")))
        && check_not_asked_for(c, request->details);
}

bool models_ask_for_update(struct ctx *c, const struct model *model, struct request_row *request)
{
    *request = (struct request_row){
        .kind = &model_request, .person_id = c->actor.id, .reason = "Update to the newest revision on the Hub."};
    return plan_request(c, &(struct wish){model->repo, ""}, request) && check_not_asked_for(c, request->details)
        && tx_begin(c)
        && tx_end(c, requests_open(c, request)
                         && (!c->actor.is_admin || !text_equal(request->state, "pending")
                             || requests_approve(c, NULL, request, "")));
}

static bool policy_approves(const json_t *plan, const json_t *cache)
{
    int64_t size_bytes = j_int(plan, "size_bytes");

    return !j_bool(plan, "is_private") && !j_bool(plan, "is_gated") && size_bytes < models.approve_under_bytes
        && (!models.budget_bytes || j_int(cache, "used_bytes") + size_bytes <= models.budget_bytes);
}

static bool open_download(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    const json_t *plan = request->details;
    struct repo repo = repo_of(plan);
    int64_t model_id;
    bool is_wanted;
    json_t *cache;

    if (!models_cache(c, &cache)
        || !db_one(c,
                   "INSERT INTO model (folder, type, repo, is_gated, is_private) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO"
                   " UPDATE SET is_gated = excluded.is_gated, is_private = excluded.is_private RETURNING id",
                   IN(repo_folder(c, repo), repo.type, repo.name, j_bool(plan, "is_gated"), j_bool(plan, "is_private")),
                   OUT(&model_id))
        || !db_one(c, "SELECT " MODEL_IS_WANTED " FROM model WHERE id = ?", IN(model_id), OUT(&is_wanted)))
        return false;
    *is_approved = policy_approves(plan, cache);
    return (!is_wanted || fail(c, E_CONFLICT, "Someone has just asked for %s. Ask again to join them.", repo.name))
        && db_run(c, "INSERT INTO model_download (request_id, model_id, size_bytes) VALUES (?, ?, ?)",
                  IN(request->id, model_id, j_int(plan, "size_bytes")))
        && add_asker(c, request->id, model_id, j_bool(plan, "accepts_licence"));
}

static bool show_request(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *download, *cache;

    if (!db_row(c,
                "SELECT model_id, done_bytes, cause, (SELECT count(*) - 1 FROM model_asker WHERE request_id = :id)"
                " AS joined FROM model_download WHERE request_id = :id",
                IN(request->id), &download))
        return false;
    j_set(r->view, "download", download);
    if (!c->actor.is_admin || !models_cache(c, &cache))
        return !c->error.code || recover_from(c, E_CONFLICT);
    int64_t size_bytes = j_int(request->details, "size_bytes");
    j_set(cache, "is_short",
          (bool)(size_bytes > j_int(cache, "free_bytes")
                 || (models.budget_bytes && j_int(cache, "used_bytes") + size_bytes > models.budget_bytes)));
    j_set(r->view, "cache", cache);
    return true;
}

/* Approving a gated or private repository also lets in whoever made the request; a gated one only if they accepted. */
static bool record_approval(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t model_id;

    return db_one(c,
                  "UPDATE model SET is_restricted = is_gated OR is_private OR is_restricted AND state = 'ready',"
                  " kept_at = :now, noticed_at = NULL"
                  " WHERE id = (SELECT model_id FROM model_download WHERE request_id = ?) RETURNING id",
                  IN(request->id), OUT(&model_id))
        && (!(j_bool(request->details, "is_gated") ? j_bool(request->details, "accepts_licence")
                                                   : j_bool(request->details, "is_private"))
            || db_run(c,
                      "INSERT INTO model_reader (model_id, person_id, allowed_at) VALUES (?, ?, :now)"
                      " ON CONFLICT DO UPDATE SET allowed_at = coalesce(allowed_at, :now)",
                      IN(model_id, request->person_id)));
}

static bool is_unpublished(const struct request_row *request)
{
    return request->steps_done == 0;
}

static bool discard(struct ctx *c, const struct request_row *request)
{
    return task_add(c, &discard_download_task, request->id);
}

static bool announce(struct ctx *c, const struct request_row *request)
{
    return models_tell_askers(c);
}

const struct request_kind model_request = {
    "model",
    download_steps,
    &download_task,
    .read = read_request,
    .opened = open_download,
    .show = show_request,
    .approved = record_approval,
    .is_revocable = is_unpublished,
    .revoked = discard,
    .applied = announce,
};
