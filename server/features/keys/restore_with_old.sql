INSERT OR IGNORE INTO ssh_key (person_id, type, blob, bits, fingerprint, comment, created_at, expires_at)
SELECT pair.person_id, type, blob, bits, fingerprint, comment, created_at, expires_at
FROM (SELECT mine.id AS person_id, theirs.id AS old_id FROM person AS mine
    JOIN old.person AS theirs USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed'
    AND mine.uid IS theirs.uid) AS pair JOIN old.ssh_key AS theirs ON theirs.person_id = old_id
WHERE (SELECT username FROM person AS named WHERE named.id = pair.person_id) IN newcomer;
