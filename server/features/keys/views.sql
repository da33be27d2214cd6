CREATE TEMP VIEW my_key AS
SELECT id, type, bits, fingerprint, comment, created_at, expires_at, expires_at <= now() AS is_expired
FROM ssh_key WHERE person_id = actor_id();
