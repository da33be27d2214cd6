-- The one rule for who sees a template. A personal one is like a person's files: not for admins.
CREATE TEMP VIEW visible_template AS
SELECT job_template.*, team.name AS "group", username AS author,
    actor_is_admin() OR (scope <> 'site' AND person_id = actor_id()) OR coalesce(team_id IN led_team, false) AS can_change
FROM job_template JOIN person ON person.id = person_id LEFT JOIN team ON team.id = team_id
WHERE CASE scope WHEN 'personal' THEN person_id = actor_id() WHEN 'group' THEN actor_is_admin() OR team_id IN my_team ELSE true END;

-- What each capped token has spent: what its jobs have used once all of a job is over, and until then the most that it could.
CREATE TEMP VIEW token_spending AS
SELECT token_id, sum(coalesce((
    SELECT iif(min(is_over), total(gpus * max(coalesce(ended_at - started_at, 0) - suspended_seconds, 0)), NULL) FROM mirror.job
    WHERE base_id = submission.job_id AND submitted_at > submission.created_at - 86400
        AND +username = (SELECT username FROM person WHERE person.id = submission.person_id)
), most_gpu_seconds)) AS seconds
FROM submission WHERE token_id IS NOT NULL GROUP BY token_id;
