#include "server/features/models/models.h"

#include "agent/client.h"
#include "db/db.h"

/* Held from reading the disk to recording it, so that an older scan never overwrites a newer one. */
static pthread_mutex_t scanning = PTHREAD_MUTEX_INITIALIZER;

char *models_path(struct ctx *c, int64_t id)
{
    return text_format(c, "/models/%" PRId64, id);
}

bool models_get(struct ctx *c, int64_t id, struct model *model)
{
    model->id = id;
    return db_one(c, "SELECT type, repo, folder LIKE '/%', is_gated, is_restricted FROM model WHERE id = ?", IN(id),
                  OUT(&model->repo.type, &model->repo.name, &model->is_plain, &model->is_gated, &model->is_restricted));
}

bool models_find(struct ctx *c, int64_t id, struct model *model)
{
    return (db_one(c, "SELECT 1 FROM visible_model WHERE id = ? AND state = 'ready'", IN(id), OUT())
            || not_found(c, "The cache has no such entry."))
        && models_get(c, id, model);
}

bool models_cache(struct ctx *c, json_t **cache)
{
    return db_row(c,
                  "SELECT path, endpoint, free_bytes, has_access_times, scanned_at, nullif(:budget_bytes,"
                  " 0) AS budget_bytes, nullif(:approve_under_bytes, 0) AS approve_under_bytes,"
                  " :unused_seconds AS unused_seconds, :notice_seconds AS notice_seconds, :removes_unused"
                  " AND has_access_times AS is_removing_unused, (SELECT coalesce(sum(size_bytes), 0) FROM model"
                  " WHERE state <> 'absent' AND revision IS NOT NULL) AS used_bytes FROM model_cache",
                  IN(models.budget_bytes, models.approve_under_bytes, models.unused_seconds, models.notice_seconds,
                     models.removes_unused),
                  cache)
        || (recover_from(c, E_NOT_FOUND) && fail(c, E_CONFLICT, "This site has no model cache."));
}

bool models_call(struct ctx *c, const char *verb, const struct model *model, json_t *arguments, json_t **result)
{
    j_set(arguments, "type", model->repo.type);
    j_set(arguments, "repo", model->repo.name);
    return agent_call(c, verb, arguments, result);
}

/* A whole scan leaves a new entry to the download that is about to announce it. */
static bool record_entry(struct ctx *c, const json_t *entry, bool is_whole_scan)
{
    const json_t *revisions = j_get(entry, "revisions");

    return db_run(c,
                  "INSERT INTO model (folder, type, repo) SELECT :folder, :type, :repo WHERE NOT EXISTS (SELECT 1"
                  " FROM model WHERE folder = :folder)",
                  IN(j_text(entry, "folder"), j_text(entry, "type"), j_text(entry, "repo")))
        && db_run(c,
                  "UPDATE model SET state = 'ready', revision = :revision, revisions = :revisions,"
                  " has_main = :has_main, has_trees = :has_trees, size_bytes = :size_bytes,"
                  " added_at = iif(state = 'absent', :modified_at, added_at), used_at = max(used_at, :used_at)"
                  " WHERE folder = :folder AND state <> 'removing' AND NOT (:is_whole_scan AND EXISTS (SELECT 1"
                  " FROM download WHERE model_id = model.id AND download.state = 'approved'))",
                  IN(j_text(entry, "revision"), NAMED(revisions, revisions ? j_dump(c, revisions) : "[]"),
                     j_bool(entry, "has_main"), j_bool(entry, "has_trees"), j_int(entry, "size_bytes"),
                     j_int(entry, "modified_at"), j_int(entry, "used_at"), j_text(entry, "folder"), is_whole_scan));
}

static bool record_cache(struct ctx *c, const json_t *cache, const json_t *entries)
{
    return db_run(c,
                  "UPDATE model SET state = 'absent' WHERE state = 'ready'"
                  " AND folder NOT IN (SELECT value ->> 'folder' FROM json_each(?))",
                  IN(j_dump(c, entries)))
        && db_run(c, "DELETE FROM model_cache", IN())
        && (!j_text(cache, "path")
            || db_run(c, "INSERT INTO model_cache VALUES (1, :path, :endpoint, :free_bytes, :has_access_times, :now)",
                      IN(j_text(cache, "path"), j_text(cache, "endpoint"), j_int(cache, "free_bytes"),
                         j_bool(cache, "has_access_times"))));
}

static bool record_scan(struct ctx *c, const json_t *cache, const json_t *entries, const struct repo *only)
{
    json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry)
        if (!record_entry(c, entry, !only))
            return false;
    if (!only)
        return record_cache(c, cache, entries);
    return db_run(c, "UPDATE model_cache SET free_bytes = ?", IN(j_int(cache, "free_bytes")))
        && (json_array_size(entries)
            || db_run(c, "UPDATE model SET state = 'absent' WHERE folder = ?", IN(repo_folder(c, *only))));
}

bool models_scan(struct ctx *c, const struct repo *only)
{
    json_t *arguments = only ? OBJECT(c, {"type", J(only->type)}, {"repo", J(only->name)}) : j_object(c);
    json_t *cache, *entries = j_array(c);
    struct buffer reply = buffer_new(c);

    pthread_mutex_lock(&scanning);
    bool ok = agent_stream(c, "models.scan", arguments, sink_into(&reply), &cache)
           && (!reply.size || j_parse(c, buffer_bytes(&reply), &entries)) && tx_begin(c)
           && tx_end(c, record_scan(c, cache, entries, only));
    pthread_mutex_unlock(&scanning);
    return ok;
}
