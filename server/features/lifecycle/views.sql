-- Groups whose end date has passed.
CREATE TEMP VIEW ended_team AS SELECT team_id AS id FROM term WHERE team_id IS NOT NULL AND is_over;

-- End dates within 30 days, of accounts and groups that the cluster has. An imported group may have no gid.
-- due_days names the latest reminder that is due.
CREATE TEMP VIEW coming_end AS
SELECT term.*, coalesce(username, team.name) AS name, state, is_admin,
    CASE WHEN ends_at <= now() + 86400 THEN 1 WHEN ends_at <= now() + 7 * 86400 THEN 7 ELSE 30 END AS due_days
FROM term LEFT JOIN person ON person.id = person_id LEFT JOIN team ON team.id = team_id
WHERE NOT is_over AND ends_at <= now() + 30 * 86400 AND iif(
    team_id IS NULL,
    state IN ('active', 'suspended') OR (state = 'provisioning' AND home IS NOT NULL),
    gid IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM task_progress WHERE kind = 'sync_group' AND subject_id = team.id
        UNION ALL SELECT 1 FROM unfinished_account WHERE unfinished_account.team_id = team.id
    )
);
