-- Sessions and links that have ended since must not come back.
DELETE FROM session;
DELETE FROM challenge;
DELETE FROM link;

CREATE TEMP TABLE newcomer AS
SELECT username
FROM fact_person
WHERE home IS NOT NULL AND username NOT IN (SELECT username FROM person WHERE home IS NOT NULL);

-- An applicant of that name may have been turned down, and the name given to someone else.
UPDATE person
SET state = 'lapsed', password_hash = NULL
WHERE username IN newcomer AND state <> 'lapsed' AND (username, email) NOT IN (SELECT username,
    email FROM fact_person WHERE email IS NOT NULL);

INSERT INTO person (username, full_name, email, state, created_at)
SELECT username, coalesce(full_name, username), iif(email IS NULL
    OR email COLLATE NOCASE IN (SELECT email FROM person), username || '@unknown.invalid', email), 'applicant', now()
FROM fact_person
WHERE username IN newcomer AND (SELECT id FROM person AS named WHERE named.username = fact_person.username AND
    named.state <> 'lapsed') IS NULL;

UPDATE person
SET uid = fact.uid, home = fact.home, state = iif(fact.state = 'closed', 'closed', 'suspended')
FROM fact_person AS fact
WHERE fact.username = person.username AND fact.username IN newcomer AND person.state <> 'lapsed'
RETURNING username || ' got an account after the backup. It is ' || state || iif(email GLOB '*@unknown.invalid',
    ': give it an email address, then resume it.', ' until you resume it.');

UPDATE person
SET state = fact.state
FROM fact_person AS fact
WHERE fact.username = person.username AND fact.state IN ('suspended', 'closed')
    AND person.state IN ('provisioning', 'active', 'suspended') AND person.state <> fact.state
RETURNING username || ' stays ' || state || '.';

SELECT username || ' is ' || person.state || ' again, as in the backup.'
FROM person JOIN fact_person AS fact USING (username)
WHERE person.state IN ('suspended', 'closed') AND fact.state = 'active' AND username NOT IN newcomer;

UPDATE person
SET is_admin = 0
WHERE is_admin AND username IN (SELECT username FROM fact_person WHERE NOT is_admin)
RETURNING username || ' stays without the rights of an admin.';

UPDATE person
SET is_admin = 1, state = 'active'
WHERE NOT EXISTS (SELECT id FROM person WHERE is_admin AND state = 'active') AND state <> 'lapsed'
    AND username IN (SELECT username FROM fact_person WHERE is_admin AND state = 'active')
RETURNING username || ' stays an active admin, since the site would have none.';

CREATE TEMP TABLE new_team AS
SELECT name
FROM fact_team
WHERE gid IS NOT NULL AND name NOT IN (SELECT name FROM team WHERE gid IS NOT NULL);

INSERT INTO team (name, gid, created_at)
SELECT name, gid, now()
FROM fact_team
WHERE name IN new_team
ON CONFLICT DO UPDATE SET gid = excluded.gid
RETURNING 'The group ' || name || ' was made after the backup, and is kept.';

INSERT OR IGNORE INTO member (team_id, person_id, role, created_at)
SELECT team.id, person.id, coalesce(role, 'member'), now()
FROM fact_member JOIN team ON team.name = fact_member.team JOIN person USING (username)
WHERE (username IN newcomer OR team.name IN new_team) AND home IS NOT NULL AND state <> 'lapsed';

CREATE TEMP TABLE gone_member AS
SELECT team_id, person_id
FROM member JOIN team ON team.id = team_id JOIN person ON person.id = person_id
WHERE username IN (SELECT username FROM fact_person WHERE home IS NOT NULL)
    AND name IN (SELECT name FROM fact_team) AND (name, username) NOT IN (SELECT team, username FROM fact_member);

SELECT (SELECT username FROM person AS named WHERE named.id = person_id) || ' stays out of the group ' || (SELECT name
    FROM team AS named WHERE named.id = team_id) || '.'
FROM gone_member;

SELECT username || ' joined ' || name ||
    ' after the backup. Add them again, or Repair on the Drift page takes them out.'
FROM fact_member JOIN team ON name = fact_member.team JOIN person USING (username)
WHERE home IS NOT NULL AND NOT EXISTS (SELECT 1 FROM member WHERE team_id = team.id AND person_id = person.id);

UPDATE member
SET role = fact.role
FROM fact_member AS fact
WHERE fact.username = (SELECT username FROM person AS named WHERE named.id = person_id)
    AND fact.team = (SELECT name FROM team AS named WHERE named.id = team_id) AND instr('member deputy lead',
    fact.role) < instr('member deputy lead', member.role)
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || ' stays a ' || role || ' of ' || (SELECT
    name FROM team AS named WHERE named.id = team_id) || '.';
