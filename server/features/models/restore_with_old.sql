UPDATE model
SET is_restricted = 1
WHERE NOT is_restricted AND folder IN (SELECT folder FROM old.model WHERE is_restricted)
RETURNING repo || ' stays restricted.';

DELETE FROM model_reader
WHERE allowed_at IS NOT NULL AND ((SELECT folder FROM model WHERE id = model_id),
    (SELECT id FROM old.person WHERE username = (SELECT username FROM person AS named WHERE named.id = person_id) AND
    state <> 'lapsed')) NOT IN (SELECT folder, person_id FROM old.model_reader
    JOIN old.model ON model.id = model_id WHERE allowed_at IS NOT NULL)
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || ' stays off the readers of ' || (SELECT
    repo FROM model WHERE id = model_id) || '.';
