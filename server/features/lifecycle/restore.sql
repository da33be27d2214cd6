DELETE FROM suspension WHERE person_id IN (SELECT id FROM person WHERE is_admin AND state = 'active');

INSERT OR IGNORE INTO suspension (person_id, cause, reason, created_at)
SELECT id, 'restore', 'A restore of the portal found that the backup and the cluster differed.', now()
FROM person
WHERE state IN ('suspended', 'closed');

-- Jobs that started while someone was resumed go on.
UPDATE suspension SET blocked_at = NULL, cancels = NULL;

-- The directory and an end date lift their own suspensions, but since the backup it may have become an admin's.
UPDATE suspension
SET cause = 'restore'
WHERE ((SELECT username FROM person AS named WHERE named.id = person_id), cause) NOT IN (SELECT username,
    cause FROM fact_person WHERE cause IS NOT NULL);

INSERT INTO term (person_id, ends_at, reminded_days)
SELECT id, ends_at, (ends_at - now()) / 86400 + 1
FROM fact_person JOIN person USING (username)
WHERE ends_at IS NOT NULL AND person.state <> 'lapsed'
ON CONFLICT DO UPDATE SET ends_at = excluded.ends_at
WHERE ends_at > excluded.ends_at
RETURNING 'The account ' || (SELECT username FROM person AS named WHERE named.id = person_id) || ' ends on ' ||
    date(ends_at, 'unixepoch') || '.';

INSERT INTO term (team_id, ends_at, reminded_days)
SELECT id, ends_at, (ends_at - now()) / 86400 + 1
FROM fact_team JOIN team USING (name)
WHERE ends_at IS NOT NULL
ON CONFLICT DO UPDATE SET ends_at = excluded.ends_at
WHERE ends_at > excluded.ends_at
RETURNING 'The group ' || (SELECT name FROM team AS named WHERE named.id = team_id) || ' ends on ' || date(ends_at,
    'unixepoch') || '.';

UPDATE term SET is_over = 1 WHERE team_id IS NOT NULL AND ends_at <= now();
