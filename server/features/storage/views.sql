-- A space with its limit, which is NULL when there is none, and whether a change is still on its way to the cluster.
CREATE TEMP VIEW space_status AS
SELECT *, base_bytes + (SELECT coalesce(sum(extra_bytes), 0) FROM storage_grant WHERE space_id = space.id AND NOT is_over) AS total_limit_bytes,
    EXISTS (
        SELECT 1 FROM task_progress task
        WHERE task.kind IN ('sync_home', 'sync_folder', 'follow_base_quota') AND subject_id = space.id
    ) AS is_syncing,
    coalesce(other_volume, kind) AS place,
    owner_id IS actor_id() OR id IN (SELECT space_id FROM space_member WHERE person_id = actor_id() AND access <> 'none')
    OR (sharing = 'team_group' AND team_id IN my_team) AS is_mine,
    iif(kind = 'home', owner_id IN (SELECT person_id FROM member WHERE team_id IN led_team), team_id IN led_team) AS is_led_by_me
FROM space;

-- Those of which is_mine, or is_led_by_me, can be true. They are found by index, where the rule would read every space.
CREATE TEMP VIEW near_space AS
SELECT id FROM space WHERE owner_id = actor_id()
UNION ALL SELECT space_id FROM space_member WHERE person_id = actor_id()
UNION ALL SELECT id FROM my_team CROSS JOIN space USING (team_id);
CREATE TEMP VIEW near_led_space AS
SELECT space.id FROM led_team CROSS JOIN member USING (team_id) CROSS JOIN space ON owner_id = person_id
UNION ALL SELECT id FROM led_team CROSS JOIN space USING (team_id);

-- What a space takes from its volume.
CREATE TEMP VIEW place AS SELECT kind AS place, is_enforced, limits_files, file_system FROM volume;

-- The actor's directories on scratch and project volumes.
CREATE TEMP VIEW my_site_space AS
SELECT iif(holds = 'scratch', 'scratch', 'project') AS kind, name, path, used_bytes, limit_bytes, free_bytes, read_at,
    used_bytes IS NOT NULL AS is_counted
FROM site_space JOIN volume ON volume.kind = site_space.volume
WHERE iif(holds = 'scratch', name IN my_cluster_name, name IN my_account);

-- The one rule for who sees a space. The names of its files are in scans, which only whoever ran them sees.
CREATE TEMP VIEW visible_space AS SELECT * FROM space_status WHERE actor_is_admin() OR is_mine OR is_led_by_me;

-- Those, as the API shows them. The growth is that since the oldest reading of the last two weeks, and a forecast goes
-- at most a year ahead.
CREATE TEMP VIEW shown_space AS
SELECT *, CAST(used_bytes * 100.0 / nullif(limit_bytes, 0) AS INTEGER) AS percent,
    coalesce(used_bytes * 100.0 / nullif(limit_bytes, 0) >= 99 OR used_files >= limit_files, false) AS is_full,
    iif(limit_bytes AND used_bytes > limit_bytes, used_bytes - limit_bytes, 0) AS over_bytes,
    iif(
        growth_bytes_per_day > 0 AND used_bytes < limit_bytes AND (limit_bytes - used_bytes) / growth_bytes_per_day < 365,
        (limit_bytes - used_bytes) / growth_bytes_per_day + 1, NULL
    ) AS days_until_full
FROM (
    SELECT space.id, space.kind, space.name, path, space.state, username AS owner, team.name AS "group", used_bytes,
        total_limit_bytes AS limit_bytes, base_bytes, iif(limits_files, used_files, NULL) AS used_files,
        iif(limits_files, nullif(limit_files, 0), NULL) AS limit_files, ends_at, space.read_at, is_enforced, is_drifted,
        sharing, skipped_files, found_limit_bytes, space.state = 'making' OR is_syncing AS is_applying, owner_id = actor_id() AS is_owner,
        (
            SELECT max(id) FROM request INDEXED BY request_for_space WHERE request.state = 'pending' AND request.kind = 'storage'
            AND details ->> 'space_id' = +space.id AND (actor_is_admin() OR person_id = actor_id())
        ) AS pending_request_id,
        (
            SELECT (space.used_bytes - space_day.used_bytes) / (now() / 86400 - day) FROM space_day
            WHERE space_id = space.id AND day BETWEEN now() / 86400 - 14 AND now() / 86400 - 1 ORDER BY day LIMIT 1
        ) AS growth_bytes_per_day
    FROM visible_space space JOIN place USING (place)
    LEFT JOIN person ON person.id = owner_id LEFT JOIN team ON team.id = team_id
);

-- The grants and folders that end within 14 days, and whose latest reminder is still to be sent.
CREATE TEMP VIEW due_reminder AS
SELECT * FROM (
    SELECT *, CASE WHEN ends_at <= now() + 86400 THEN 1 WHEN ends_at <= now() + 7 * 86400 THEN 7 ELSE 14 END AS due_days
    FROM (
        SELECT true AS is_grant, id, ends_at, reminded_days FROM storage_grant WHERE NOT is_over
        UNION ALL SELECT false, id, ends_at, reminded_days FROM space WHERE state = 'open'
    )
    WHERE ends_at > now() AND ends_at <= now() + 14 * 86400
)
WHERE due_days < coalesce(reminded_days, 15);

-- For each folder and kind of access, the JSON list of those who have it.
CREATE TEMP VIEW acl_members AS
SELECT id AS space_id, kinds.value AS access, (
    SELECT json_group_array(username) FROM space_member JOIN person ON person.id = person_id
    WHERE space_id = space.id AND access = kinds.value
) AS names
FROM (SELECT id FROM space) AS space, (SELECT value FROM json_each('["write", "read", "none"]')) AS kinds;
