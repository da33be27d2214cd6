DELETE FROM ssh_key
WHERE (SELECT username FROM person AS named WHERE named.id = person_id) IN (SELECT username FROM fact_person WHERE
    are_keys_known) AND ((SELECT username FROM person AS named WHERE named.id = person_id),
    blob) NOT IN (SELECT username, blob FROM fact_key)
RETURNING 'The key ' || fingerprint || ' of ' || (SELECT username FROM person AS named WHERE named.id = person_id) ||
    ' stays removed.';

UPDATE ssh_key
SET expires_at = fact.expires_at
FROM fact_key AS fact
WHERE fact.blob = ssh_key.blob AND fact.username = (SELECT username FROM person AS named WHERE named.id = person_id) AND
    fact.expires_at < coalesce(ssh_key.expires_at, 1 << 62);
