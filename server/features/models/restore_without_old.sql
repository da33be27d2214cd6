UPDATE model_reader
SET allowed_at = NULL
WHERE allowed_at IS NOT NULL
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || ' must be let in to ' || (SELECT repo
    FROM model WHERE id = model_id) || ' again.';
