-- The audit log, with the page of what each row is about, or NULL.
CREATE TEMP VIEW linked_audit AS
SELECT *, CASE substr(action, 1, instr(action, '.') - 1)
    WHEN 'request' THEN '/requests/' || substr(subject, 9)
    WHEN 'job' THEN iif(subject GLOB 'job [0-9]*', '/jobs/' || substr(subject, 5), NULL)
    WHEN 'group' THEN (SELECT '/groups/' || name FROM team WHERE name = subject)
    WHEN 'model' THEN (SELECT '/models/' || model.id FROM model WHERE repo = subject AND state = 'ready')
    ELSE coalesce(
        (SELECT '/users/' || username FROM current_person WHERE username = subject),
        (
            SELECT '/storage/' || space.id FROM space
            WHERE kind = substr(subject, 1, instr(subject, ' ') - 1) AND name = substr(subject, instr(subject, ' ') + 1)
        )
    )
END AS link
FROM audit;

-- The tasks, with whom or what each concerns, or NULL.
CREATE TEMP VIEW named_task AS
SELECT *, CASE
    WHEN kind IN ('block_person', 'end_sessions', 'publish_keys', 'revoke_keys')
        THEN (SELECT username FROM person WHERE person.id = subject_id)
    WHEN kind IN ('block_group', 'sync_group', 'sync_allowance') THEN (SELECT name FROM team WHERE team.id = subject_id)
    WHEN kind = 'sync_member' THEN (
        SELECT username || ' in ' || name
        FROM member_change JOIN person ON person.id = person_id JOIN team ON team.id = team_id
        WHERE member_change.id = subject_id
    )
    WHEN kind GLOB 'apply_*' OR kind IN ('download_model', 'discard_download', 'slack_post')
        THEN (SELECT summary FROM request WHERE request.id = subject_id)
    WHEN kind GLOB 'send_*' THEN (SELECT recipient FROM message WHERE message.id = subject_id)
    WHEN kind IN ('sync_home', 'sync_folder', 'follow_base_quota', 'spread_members', 'delete_folder')
        THEN (SELECT space.kind || ' ' || name FROM space WHERE space.id = subject_id)
    WHEN kind IN ('set_model_readers', 'remove_model') THEN (SELECT repo FROM model WHERE model.id = subject_id)
    WHEN kind = 'repair_drift' THEN (SELECT trim(username || ' ' || group_name) FROM drift WHERE drift.id = subject_id)
    WHEN kind = 'stop_app'
        THEN (SELECT name || ' of ' || username FROM app JOIN person ON person.id = person_id WHERE app.id = subject_id)
END AS subject
FROM task_progress;
