-- The one rule for who sees an entry: everyone, but a private one only its readers and the admins.
CREATE TEMP VIEW visible_model AS
SELECT * FROM model
WHERE actor_is_admin() OR NOT is_private
OR EXISTS (SELECT 1 FROM model_reader WHERE model_id = model.id AND person_id = actor_id() AND allowed_at IS NOT NULL);

-- The catalogue, as the API shows it.
CREATE TEMP VIEW model_entry AS
SELECT model.id, type, repo, revision, nullif(size_bytes, 0) AS size_bytes, licence, is_gated, is_private, is_restricted,
    is_pinned, revision IS NULL AS is_plain_folder, added_at, folder, has_trees,
    iif(has_access_times, nullif(used_at, 0), NULL) AS last_used_at, has_access_times AND size_bytes > 0 AS is_use_known,
    noticed_at + argument('notice_seconds') AS removal_at, upstream_revision,
    upstream_revision IS NOT NULL AND upstream_revision NOT IN (SELECT value FROM json_each(revisions)) AS has_update,
    NOT is_restricted OR allowed_at IS NOT NULL AS can_read
FROM visible_model model JOIN model_cache LEFT JOIN model_reader ON model_id = model.id AND person_id = actor_id()
WHERE state = 'ready';

-- A download with its request.
CREATE TEMP VIEW download AS
SELECT model_download.*, request.person_id, request.state, request.summary, request.reason, request.details,
    request.state IN ('pending', 'approved', 'failed') AS is_open
FROM model_download JOIN request ON request.id = model_download.request_id;

CREATE TEMP VIEW wanted_model AS SELECT model_id FROM download WHERE is_open AND model_id IS NOT NULL;

-- The entries that are removed when nobody uses them, if the site does that.
CREATE TEMP VIEW removable_model AS
SELECT *, max(added_at, used_at, kept_at) + argument('unused_seconds') AS expires_at FROM model
WHERE argument('removes_unused') AND state = 'ready' AND revision IS NOT NULL AND NOT is_pinned AND id NOT IN wanted_model
AND EXISTS (SELECT 1 FROM model_cache WHERE has_access_times);
