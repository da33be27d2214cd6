-- An offer lasts only while whoever made it could still make it.
CREATE TEMP VIEW open_invitation AS
SELECT invitation.*, team.name AS "group", inviter.username AS invited_by, inviter.full_name AS inviter_name,
    invitation.email IN (SELECT email FROM person WHERE id = actor_id() AND home IS NOT NULL) AS is_mine
FROM invitation JOIN team ON team.id = invitation.team_id JOIN person inviter ON inviter.id = inviter_id
WHERE invitation.expires_at > now() AND inviter.state = 'active' AND (
    inviter.is_admin OR EXISTS (SELECT 1 FROM member WHERE member.team_id = team.id AND person_id = inviter_id AND role <> 'member')
);

-- Everyone sees a group's name and size. Only those who can open it see who is in it, and when it ends.
CREATE TEMP VIEW team_status AS
SELECT *, (SELECT ends_at FROM term WHERE team_id = team.id AND can_open) AS ends_at
FROM (
    SELECT *, actor_is_admin() OR id IN my_team AS can_open, id IN ended_team AS is_ended,
        gid IS NOT NULL AND NOT EXISTS (SELECT 1 FROM task_progress WHERE kind = 'sync_group' AND subject_id = team.id) AS is_ready,
        (SELECT role FROM member WHERE team_id = team.id AND person_id = actor_id()) AS my_role
    FROM team
) AS team;
