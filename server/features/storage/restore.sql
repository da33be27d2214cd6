DELETE FROM space
WHERE kind = 'folder' AND state IN ('open', 'closed')
    AND name NOT IN (SELECT name FROM fact_space WHERE kind = 'folder')
RETURNING 'The folder ' || name || ' stays deleted.';

-- It may have been made anew under that name.
UPDATE space
SET state = 'closed'
WHERE state = 'deleting' AND name IN (SELECT name FROM fact_space WHERE kind = 'folder' AND NOT is_closed)
RETURNING 'The folder ' || name || ' is closed, and is not deleted.';

DELETE FROM private_folder_deletion;

CREATE TEMP TABLE new_folder AS
SELECT name
FROM fact_space
WHERE kind = 'folder' AND name NOT IN (SELECT name FROM space WHERE kind = 'folder');

INSERT INTO space (kind, name, path, state, owner_id, team_id, base_bytes, limit_files, created_at, ends_at)
SELECT kind, fact.name, path, iif(is_closed, 'closed', 'open'), person.id, team.id, coalesce(base_bytes,
    limit_bytes), (SELECT files FROM base_quota), now(), coalesce(ends_at, now() + 30 * 86400)
FROM fact_space AS fact JOIN team ON team.name = fact.team
    JOIN person ON person.id = (SELECT id FROM person AS named WHERE named.username = coalesce(owner,
    (SELECT min(username) FROM fact_space_member WHERE name = fact.name AND access = 'write'))
    AND named.state <> 'lapsed')
WHERE kind = 'folder' AND fact.name IN new_folder
RETURNING 'The folder ' || name || ' was made after the backup. It is kept until ' || date(ends_at,
    'unixepoch') || ', with ' || (SELECT username FROM person AS named WHERE named.id = owner_id) || ' as its owner.';

INSERT INTO space_member
SELECT space.id, person.id, access
FROM fact_space_member AS fact JOIN space ON kind = 'folder' AND space.name = fact.name
    JOIN person ON person.id = (SELECT id FROM person AS named WHERE named.username = fact.username
    AND named.state <> 'lapsed')
WHERE fact.name IN new_folder;

INSERT OR IGNORE INTO space (kind, name, path, state, owner_id, base_bytes, limit_files, created_at)
SELECT kind, name, path, 'open', (SELECT id FROM person AS named WHERE named.username = name
    AND named.state <> 'lapsed'), coalesce(base_bytes, min(limit_bytes, (SELECT bytes FROM base_quota)),
    limit_bytes), (SELECT files FROM base_quota), now()
FROM fact_space
WHERE kind = 'home' AND name IN newcomer;

UPDATE space
SET owner_id = (SELECT id FROM person AS named WHERE named.username = coalesce(owner,
    (SELECT min(username) FROM fact_space_member WHERE name = fact.name AND access = 'write'))
    AND named.state <> 'lapsed')
FROM fact_space AS fact
WHERE fact.kind = space.kind AND fact.name = space.name AND space.kind = 'folder'
    AND (SELECT id FROM person AS named WHERE named.username = coalesce(owner,
    (SELECT min(username) FROM fact_space_member WHERE name = fact.name AND access = 'write'))
    AND named.state <> 'lapsed') <> owner_id AND (owner IS NOT NULL OR (fact.name,
    (SELECT username FROM person AS named WHERE named.id = owner_id), 'write') NOT IN fact_space_member)
RETURNING 'The folder ' || name || ' belongs to ' || (SELECT username FROM person AS named WHERE named.id = owner_id) ||
    '.';

INSERT INTO space_member
SELECT id, owner_id, 'write'
FROM space
WHERE kind = 'folder'
ON CONFLICT DO UPDATE SET access = 'write';

UPDATE space_member
SET access = coalesce((SELECT access FROM fact_space_member WHERE name = (SELECT name FROM space AS named WHERE named.id
    = space_id) AND username = (SELECT username FROM person AS named WHERE named.id = person_id)), 'none')
WHERE access <> 'none' AND (SELECT name FROM space AS named WHERE named.id = space_id) IN (SELECT name FROM fact_space
    WHERE kind = 'folder') AND NOT EXISTS (SELECT 1 FROM fact_space_member AS fact WHERE name = (SELECT name FROM space
    AS named WHERE named.id = space_id) AND username = (SELECT username FROM person AS named WHERE named.id = person_id)
    AND fact.access IN ('write', space_member.access))
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || iif(access = 'none',
    ' stays out of the ', ' can still only read the ') || (SELECT kind || ' ' || name FROM space AS named WHERE named.id
    = space_id) || '.';

SELECT username || ' was let into the folder ' || name || ' after the backup, and loses that.'
FROM fact_space_member AS fact JOIN space USING (name)
WHERE kind = 'folder' AND NOT EXISTS (SELECT 1 FROM space_member WHERE space_id = space.id
    AND person_id = (SELECT id FROM person AS named WHERE named.username = fact.username
    AND named.state <> 'lapsed') AND access IN ('write', fact.access));

UPDATE space
SET state = iif(is_closed, 'closed', state), ends_at = min(coalesce(space.ends_at, 1 << 62),
    coalesce(fact.ends_at, now()))
FROM fact_space AS fact
WHERE fact.kind = space.kind AND fact.name = space.name AND state = 'open' AND (is_closed
    OR fact.ends_at < coalesce(space.ends_at, 1 << 62))
RETURNING 'The folder ' || name || iif(state = 'closed', ' stays closed.', ' ends on ' || date(ends_at,
    'unixepoch') || '.');

CREATE TEMP TABLE lowered AS
SELECT id, limit_bytes
FROM space JOIN fact_space USING (kind, name)
WHERE coalesce((SELECT total_limit_bytes FROM space_status status WHERE status.id = space.id), 1 << 62) > limit_bytes + 1048576;

UPDATE storage_grant
SET is_over = 1, ends_at = min(ends_at, now())
WHERE NOT is_over AND space_id IN (SELECT id FROM lowered)
RETURNING 'A grant for the ' || (SELECT kind || ' ' || name FROM space AS named WHERE named.id = space_id) ||
    ' is ended, since its limit was lowered after the backup.';

UPDATE space
SET base_bytes = limit_bytes, is_standard = 0
FROM lowered
WHERE lowered.id = space.id AND coalesce(base_bytes, 1 << 62) > limit_bytes
RETURNING 'The limit of the ' || kind || ' ' || name || ' stays lowered.';

SELECT 'The limit of the ' || kind || ' ' || name || ' was raised after the backup, and goes back.'
FROM space JOIN fact_space USING (kind, name)
WHERE limit_bytes > (SELECT total_limit_bytes FROM space_status status WHERE status.id = space.id) + 1048576;
