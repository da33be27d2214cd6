DELETE FROM sso_identity
WHERE (issuer, subject, (SELECT id FROM old.person WHERE username = (SELECT username FROM person AS named WHERE named.id
    = person_id) AND state <> 'lapsed')) NOT IN (SELECT issuer, subject, person_id FROM old.sso_identity)
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || ' stays unlinked from single sign-on.';

DELETE FROM sso_vacancy
WHERE (SELECT id FROM old.person WHERE username = (SELECT username FROM person AS named WHERE named.id = person_id) AND
    state <> 'lapsed') NOT IN (SELECT person_id FROM old.sso_vacancy);
