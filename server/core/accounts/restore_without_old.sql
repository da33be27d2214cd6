UPDATE token
SET expires_at = now()
WHERE expires_at > now()
RETURNING 'The token "' || name || '" of ' || (SELECT username FROM person AS named WHERE named.id = person_id) ||
    ' has expired, since it may have been revoked.';

SELECT 'Passwords, second factors and roles are as in the backup. Check that these should still be admins: ' ||
    group_concat(username, ', ') || '.'
FROM person
WHERE is_admin
HAVING count(*);
