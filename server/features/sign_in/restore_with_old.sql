-- A second factor that was replaced may be one that leaked.
DELETE FROM second_factor
WHERE (SELECT id FROM old.person WHERE username = (SELECT username FROM person AS named WHERE named.id = person_id) AND
    state <> 'lapsed') IN (SELECT person_id FROM old.second_factor);

INSERT OR IGNORE INTO second_factor
SELECT pair.person_id, secret, last_step, created_at
FROM (SELECT mine.id AS person_id, theirs.id AS old_id FROM person AS mine
    JOIN old.person AS theirs USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed'
    AND mine.uid IS theirs.uid) AS pair JOIN old.second_factor AS theirs ON theirs.person_id = old_id;

INSERT OR IGNORE INTO recovery_code
SELECT pair.person_id, hash
FROM (SELECT mine.id AS person_id, theirs.id AS old_id FROM person AS mine
    JOIN old.person AS theirs USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed'
    AND mine.uid IS theirs.uid) AS pair JOIN old.recovery_code AS theirs ON theirs.person_id = old_id;
