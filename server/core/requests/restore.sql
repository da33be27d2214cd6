UPDATE request
SET state = 'withdrawn'
WHERE state IN ('pending', 'approved', 'failed') AND person_id IN (SELECT id FROM person WHERE state = 'lapsed');

UPDATE request
SET state = 'applied'
WHERE kind = 'access' AND state IN ('pending', 'approved', 'failed')
    AND (SELECT username FROM person AS named WHERE named.id = person_id) IN newcomer;

-- It may have been rejected since.
UPDATE request
SET state = 'failed'
WHERE kind = 'access' AND state = 'approved' AND (SELECT username FROM person AS named WHERE named.id = person_id) NOT
    IN (SELECT username FROM fact_person WHERE home IS NOT NULL)
RETURNING 'Request ' || id || ' was being carried out at the time of the backup. Retry it or reject it.';
