-- Fills the tables of facts.sql from the database that is being replaced.
INSERT INTO fact_person
SELECT username, state, uid, home, full_name, email, is_admin, (SELECT ends_at FROM old.term WHERE person_id = person.id),
    1, (SELECT cause FROM old.suspension WHERE person_id = person.id)
FROM old.person WHERE state <> 'lapsed';

INSERT INTO fact_key
SELECT username, blob, expires_at FROM old.ssh_key JOIN old.person ON person.id = person_id WHERE state <> 'lapsed';

INSERT INTO fact_team SELECT name, gid, (SELECT ends_at FROM old.term WHERE team_id = team.id) FROM old.team;

INSERT INTO fact_member
SELECT name, username, role FROM old.member JOIN old.team ON team.id = team_id JOIN old.person ON person.id = person_id;

INSERT INTO fact_space
SELECT kind, space.name, path, team.name, username, space.state = 'closed', ends_at, base_bytes,
    base_bytes + (SELECT coalesce(sum(extra_bytes), 0) FROM old.storage_grant WHERE space_id = space.id AND NOT is_over)
FROM old.space LEFT JOIN old.team ON team.id = team_id LEFT JOIN old.person ON person.id = owner_id
WHERE space.state <> 'deleting' AND path IS NOT NULL;

INSERT INTO fact_space_member
SELECT name, username, access
FROM old.space_member JOIN old.space ON space.id = space_id JOIN old.person ON person.id = person_id
WHERE access <> 'none';

INSERT INTO fact_boost SELECT name, base, written FROM old.raised_shares JOIN old.team ON team.id = team_id;
