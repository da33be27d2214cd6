DELETE FROM token
WHERE hash NOT IN (SELECT hash FROM old.token)
RETURNING 'The token "' || name || '" of ' || (SELECT username FROM person AS named WHERE named.id = person_id) ||
    ' stays revoked.';

UPDATE person
SET password_hash = theirs.password_hash
FROM (SELECT mine.id AS person_id, theirs.id AS old_id FROM person AS mine
    JOIN old.person AS theirs USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed'
    AND mine.uid IS theirs.uid) JOIN old.person AS theirs ON theirs.id = old_id
WHERE person.id = person_id AND person.password_hash IS NOT theirs.password_hash
RETURNING username || ' keeps their newer password.';

UPDATE OR IGNORE person
SET email = theirs.email
FROM (SELECT mine.id AS person_id, theirs.id AS old_id FROM person AS mine
    JOIN old.person AS theirs USING (username) WHERE mine.state <> 'lapsed' AND theirs.state <> 'lapsed'
    AND mine.uid IS theirs.uid) JOIN old.person AS theirs ON theirs.id = old_id
WHERE person.id = person_id AND person.email <> theirs.email
RETURNING username || ' keeps the address ' || email || '.';
