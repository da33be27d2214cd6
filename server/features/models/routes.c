#include "server/features/models/models.h"

#include "agent/client.h"
#include "base/size.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/throttle.h"
#include "server/features/models/hub.h"
#include "server/features/storage/storage.h"

struct models_settings models;

static const struct throttle updates = {"model updates by", 30, HOUR};

static bool setting_optional_size(struct ctx *c, const char *value, void *target)
{
    return !*value || setting_size(c, value, target);
}

static const struct setting settings[] = {
    {"models", "budget", setting_optional_size, &models.budget_bytes, ""},
    {"models", "approve_under", setting_optional_size, &models.approve_under_bytes, ""},
    {"models", "remove_unused", setting_switch, &models.removes_unused, "yes"},
    {"models", "unused_after", setting_duration, &models.unused_seconds, "60d"},
    {"models", "notice", setting_duration, &models.notice_seconds, "7d"},
    {"models", "scan_every", setting_duration, &models.scan_seconds, "1h"},
    {0},
};

/* The open requests that the actor made or joined; for an admin, all. */
static bool select_downloads(struct ctx *c, json_t **rows)
{
    return db_rows(c,
                   "SELECT request_id AS id, details ->> 'repo' AS repo, state, cause, iif(sees_facts, size_bytes,"
                   " NULL) AS size_bytes, iif(sees_facts, done_bytes, NULL) AS done_bytes, :admin"
                   " OR person_id = :me AS can_cancel FROM (SELECT *, :admin"
                   " OR details ->> 'is_private' IS NOT TRUE AS sees_facts FROM download) WHERE is_open AND (:admin"
                   " OR request_id IN (SELECT request_id FROM model_asker WHERE person_id = :me))"
                   " ORDER BY request_id",
                   IN(), rows);
}

/* A pasted address finds its entry too. */
static bool read_search(struct ctx *c, struct request *r, const json_t *cache, const char **words)
{
    struct wish wish = {.repo.type = "model", .revision = ""};

    if (!input_line(r, "q", OPTIONAL, 1000, words))
        return false;
    j_set(r->view, "q", *words);
    if (hub_parse(c, *words, j_text(cache, "endpoint"), &wish))
        *words = wish.repo.name;
    recover(c);
    return true;
}

static bool list_entries(struct ctx *c, struct request *r)
{
    json_t *cache, *rows, *row, *downloads;
    const char *words, *type;
    int64_t before;
    size_t i;

    if (!models_cache(c, &cache))
        return recover_from(c, E_CONFLICT) && reply_whole_list(r, (struct table){0});
    if (!read_search(c, r, cache, &words) || !input_line(r, "type", OPTIONAL, 20, &type) || !input_cursor(r, &before)
        || !select_downloads(c, &downloads)
        || !db_rows(
            c,
            "SELECT *, id AS cursor FROM model_entry WHERE NOT EXISTS (SELECT 1 FROM json_each(:words)"
            " WHERE NOT has_text(repo, value)) AND :type IN ('', model_entry.type) AND cursor < :before" LIST_ORDER,
            IN(models.notice_seconds, NAMED(words, j_dump(c, j_split(c, words, ' '))), type, before), &rows))
        return false;
    json_array_foreach (rows, i, row)
        models_add_snippets(c, row, j_text(cache, "path"));
    j_set(r->view, "cache", cache);
    j_set(r->view, "type", type);
    j_set(r->view, "downloads", downloads);
    j_set(r->view, "is_admin", c->actor.is_admin);
    return reply_list(r, table_of_objects(c, rows));
}

static bool find_entry(struct ctx *c, struct request *r, struct model *model)
{
    int64_t id;

    return path_int(r, "id", &id) && models_find(c, id, model);
}

static bool show_entry(struct ctx *c, struct request *r)
{
    json_t *cache, *entry, *readers;
    const char *revision;
    struct model model;

    if (!find_entry(c, r, &model) || !models_cache(c, &cache) || !input_line(r, "revision", OPTIONAL, 40, &revision)
        || !db_row(c,
                   "SELECT model_entry.*, (SELECT revisions FROM model WHERE id = :id) AS revisions_json,"
                   " (SELECT accepted_at FROM model_reader WHERE model_id = :id AND person_id = :me) AS accepted_at"
                   " FROM model_entry WHERE id = :id",
                   IN(models.notice_seconds, model.id), &entry)
        || !db_rows(c,
                    "SELECT username AS user, accepted_at, allowed_at FROM model_reader"
                    " JOIN person ON person.id = person_id WHERE model_id = ? AND :admin ORDER BY username",
                    IN(model.id), &readers))
        return false;
    if (*revision && !j_includes(j_get(entry, "revisions"), revision))
        return fail(c, E_NOT_FOUND, "That revision is not cached.");
    if (*revision)
        j_set(entry, "revision", revision);
    models_add_snippets(c, entry, j_text(cache, "path"));
    if (c->actor.is_admin)
        j_set(entry, "readers", readers);
    j_set(r->view, "cache", cache);
    j_set(r->view, "is_admin", c->actor.is_admin);
    const char *unix_group;
    if (!db_one(c, "SELECT iif(is_restricted, unix_group, NULL) FROM model WHERE id = ?", IN(model.id),
                OUT(&unix_group)))
        return false;
    j_set(r->view, "unix_group", unix_group);
    j_set(r->view, "has_other_revisions", (bool)(json_array_size(j_get(entry, "revisions")) > 1));
    return reply_value(r, entry);
}

static bool show_form(struct ctx *c, struct request *r)
{
    j_set(r->view, "repo", input_bytes(r, "repo").data);
    return show_page(c, r);
}

static bool ask(struct ctx *c, struct request *r)
{
    if (requests_create(c, r, &model_request))
        return true;
    if (models_joined(c))
        return reply_done(r, "/models", recover(c).message);
    return text_ends(c->error.message, "is already cached.")
        && reply_suggest(
               r,
               CONCAT(c, "/models?q=", url_encode(c, text_from(c, c->error.message, strcspn(c->error.message, " ")))),
               "See how to load it");
}

static bool list_downloads(struct ctx *c, struct request *r)
{
    json_t *rows;

    return select_downloads(c, &rows) && reply_whole_list(r, table_of_objects(c, rows));
}

static bool cancel(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && tx_begin(c) && tx_end(c, models_cancel(c, id))
        && reply_done(r, "/models", "The request is cancelled.");
}

static bool find_cached(struct ctx *c, struct request *r, struct model *model)
{
    return find_entry(c, r, model)
        && (!model->is_plain || fail(c, E_CONFLICT, "This is a plain folder, which the portal only lists."));
}

static bool reply_changed(struct request *r, const struct model *model, const char *notice)
{
    return reply_done(r, models_path(r->c, model->id), notice);
}

static bool update(struct ctx *c, struct request *r)
{
    struct request_row request;
    struct model model;

    return find_cached(c, r, &model) && throttle_spend(c, &updates, c->actor.name)
        && models_ask_for_update(c, &model, &request)
        && reply_created(r, OBJECT(c, {"id", J(request.id)}, {"state", J(request.state)}), requests_path(c, &request),
                         "The update is asked for.");
}

static bool keep(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_keep(c, &model))
        && reply_changed(r, &model, "It stays, as if it had been used today.");
}

static bool accept_licence(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_accept_licence(c, &model))
        && reply_changed(r, &model, "Your acceptance is recorded.");
}

static bool pin(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_pin(c, &model, true))
        && reply_changed(r, &model, "Pinned: it stays even when unused.");
}

static bool unpin(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_pin(c, &model, false))
        && reply_changed(r, &model, "It is no longer pinned.");
}

static bool restrict_entry(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_restrict(c, &model))
        && reply_changed(r, &model, "Only those whom you let in will be able to read it.");
}

static bool allow(struct ctx *c, struct request *r)
{
    const char *username;
    struct model model;

    return input_line(r, "user", REQUIRED, 100, &username) && people_spell(c, username, &username) && tx_begin(c)
        && tx_end(c, find_cached(c, r, &model) && models_allow(c, &model, username))
        && reply_changed(r, &model, "They are let in.");
}

static bool disallow(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_disallow(c, &model, path_text(r, "user")))
        && reply_changed(r, &model, "They are off the list.");
}

static bool remove_entry(struct ctx *c, struct request *r)
{
    struct model model;

    return tx_begin(c) && tx_end(c, find_cached(c, r, &model) && models_remove(c, &model, NULL))
        && reply_done(r, "/models", "It is being removed.");
}

static bool show_upkeep(struct ctx *c, struct request *r)
{
    json_t *cache, *removals;

    return models_cache(c, &cache) && models_preview_removals(c, &removals)
        && reply_value(r, OBJECT(c, {"cache", J(cache)}, {"removals", J(removals)}));
}

static bool ask_hub_again(struct ctx *c)
{
    return db_run(c, "UPDATE model SET checked_at = 0", IN()) && audit(c, "model.cache_scanned", "models", NULL);
}

static bool scan(struct ctx *c, struct request *r)
{
    return models_scan(c, NULL) && tx_begin(c) && tx_end(c, ask_hub_again(c))
        && reply_done(r, "/models", "The cache is scanned, and the Hub is being asked for newer revisions.");
}

static bool check_cache(struct ctx *c)
{
    return agent_call(c, "models.check", j_object(c), NULL);
}

static const struct route routes[] = {
    {GET, "/models", SIGNED_IN, list_entries, "models/index", .menu = "Models", .menu_group = MENU_RESOURCES},
    {GET, "/models/new", SIGNED_IN, show_form, "models/new", .is_page_only = true},
    {POST, "/models/new", SIGNED_IN, ask, .form = "/models/new", .pool = WAITS, .is_page_only = true},
    {GET, "/models/downloads", SIGNED_IN, list_downloads},
    {POST, "/models/downloads/:id/cancel", SIGNED_IN, cancel, .scope = &requests_scope},
    {GET, "/models/upkeep", ADMIN, show_upkeep, "models/upkeep"},
    {POST, "/models/scan", ADMIN, scan, .scope = &admin_scope, .pool = WAITS},
    {GET, "/models/:id", SIGNED_IN, show_entry, "models/show"},
    {DELETE, "/models/:id", ADMIN, remove_entry, .form = "/models/:id", .scope = &admin_scope},
    {POST, "/models/:id/update", SIGNED_IN, update, .form = "/models/:id", .scope = &requests_scope, .pool = WAITS},
    {POST, "/models/:id/keep", SIGNED_IN, keep, .scope = &storage_scope},
    {POST, "/models/:id/accept", SIGNED_IN, accept_licence, .scope = &requests_scope},
    {POST, "/models/:id/pin", ADMIN, pin, .scope = &admin_scope},
    {DELETE, "/models/:id/pin", ADMIN, unpin, .scope = &admin_scope},
    {POST, "/models/:id/restrict", ADMIN, restrict_entry, .scope = &admin_scope},
    {POST, "/models/:id/readers", ADMIN, allow, .form = "/models/:id", .scope = &admin_scope},
    {DELETE, "/models/:id/readers/:user", ADMIN, disallow, .scope = &admin_scope},
    {0},
};

const struct feature models_feature = {
    .settings = settings,
    .routes = routes,
    .checks = (const struct check[]){{"The model cache, if there is one, and its hf client", check_cache}, {0}},
    .tasks = TASKS(&download_task, &discard_download_task, &model_readers_task, &remove_model_task),
    .request_kinds = REQUEST_KINDS(&model_request),
    .workers = WORKERS(&models_upkeep_worker, &models_upstream_worker),
    .person_changed = readers_follow_person,
    .restored = readers_follow_restore,
};
