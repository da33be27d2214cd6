-- The one rule for who sees a template. A personal one is like a person's files: not for admins.
CREATE TEMP VIEW visible_template AS
SELECT job_template.*, team.name AS "group", username AS author,
    actor_is_admin() OR (scope <> 'site' AND person_id = actor_id()) OR coalesce(team_id IN led_team, false) AS can_change
FROM job_template JOIN person ON person.id = person_id LEFT JOIN team ON team.id = team_id
WHERE CASE scope WHEN 'personal' THEN person_id = actor_id() WHEN 'group' THEN actor_is_admin() OR team_id IN my_team ELSE true END;
