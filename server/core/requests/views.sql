-- The one rule for who sees a request.
CREATE TEMP VIEW visible_request AS
SELECT request.*, person.username AS user, person.full_name, person.email, team.name AS "group"
FROM request JOIN person ON person.id = request.person_id LEFT JOIN team ON team.id = request.team_id
WHERE actor_is_admin() OR request.person_id = actor_id() OR request.team_id IN led_team;

-- A request for an account that is approved, and has steps left.
CREATE TEMP VIEW unfinished_account AS
SELECT person_id, team_id FROM request WHERE kind = 'access' AND state IN ('approved', 'failed');
