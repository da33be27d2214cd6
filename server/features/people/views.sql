-- Everyone for an admin, and else only the actor. last_active_at is their last use of the portal, or their last job.
CREATE TEMP VIEW visible_person AS
SELECT person.id AS cursor, username, full_name, email, state, is_admin, uid, home, person.created_at,
    (SELECT json_group_array(name) FROM member JOIN team ON team.id = team_id WHERE person_id = person.id) AS groups_json,
    (SELECT ends_at FROM term WHERE person_id = person.id) AS ends_at,
    nullif(max(
        coalesce((SELECT seen_at FROM activity WHERE person_id = person.id), 0),
        coalesce((SELECT submitted_at FROM mirror.last_job WHERE last_job.username = person.username AND uid IS NOT NULL), 0)
    ), 0) AS last_active_at
FROM current_person person
WHERE actor_is_admin() OR person.id = actor_id();
