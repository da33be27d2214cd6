-- An app with its owner and its job. Slurm reuses ids, but not within a day.
-- To be usable, its owner must be active and in the job's group, and so must anyone else who opens it.
CREATE TEMP VIEW app_status AS
SELECT app.*, owner.username, job.id IS NOT NULL AS has_job, job.state AS job_state, job.is_over, job.nodes, job.gpus,
    job.node_count, job.started_at, job.limit_seconds, job.ended_at AS job_ended_at, job.exit_code,
    CASE
        WHEN app.ended_at IS NOT NULL OR job.is_over OR job.state = 'COMPLETING' THEN 'ended'
        WHEN job.state IS NOT 'RUNNING' THEN 'queued'
        WHEN app.is_terminal OR (app.port IS NOT NULL AND app.run_started_at = job.started_at) THEN 'ready'
        ELSE 'starting'
    END AS state,
    owner.state = 'active' AND EXISTS (SELECT 1 FROM member WHERE team_id = app.team_id AND person_id = owner.id) AND (
        owner.id = actor_id()
        OR (app.is_shared AND coalesce(app.team_id IN my_team, false) AND (SELECT state FROM person WHERE id = actor_id()) = 'active')
    ) AS is_usable
FROM app JOIN person owner ON owner.id = app.person_id
LEFT JOIN mirror.job ON job.id = (
    SELECT id FROM mirror.job WHERE base_id = app.job_id AND username = owner.username
    AND iif(
            app.host_job_id IS NULL, submitted_at BETWEEN app.created_at - 86400 AND app.created_at + 86400,
            job_id = app.host_job_id AND started_at = app.host_started_at
        ) ORDER BY submitted_at DESC LIMIT 1
);

-- The one rule for who sees an app.
CREATE TEMP VIEW app_card AS
SELECT id, kind, name, username AS user, (SELECT team.name FROM team WHERE team.id = team_id) AS "group",
    coalesce(host_label, CAST(job_id AS TEXT)) AS job_id, state, is_terminal, host_job_id IS NOT NULL AS is_guest, is_shared, person_id = actor_id() AS is_mine, is_usable AS can_open,
    coalesce(gpus, 0) AS gpus, coalesce(node_count, 1) AS node_count, created_at,
    iif(job_state = 'RUNNING', max(started_at + limit_seconds - now() + 59, 0) / 60 * 60, NULL) AS seconds_left,
    warned_at + argument('warning_seconds') AS idle_stop_at,
    coalesce(ended_at, iif(is_over, job_ended_at, NULL)) AS ended_at,
    end_cause IS NOT NULL AND host_job_id IS NULL AND (
        NOT is_over OR EXISTS (SELECT 1 FROM task_progress task WHERE task.kind = 'stop_app' AND subject_id = app.id)
    ) AS is_stopping,
    service_id, has_workers, coalesce((SELECT label FROM service WHERE service.id = service_id), label) AS label, coalesce(end_cause, problem) AS explanation, iif(job_state = 'FAILED' AND host_job_id IS NULL, exit_code, NULL) AS exit_code
FROM app_status app
WHERE person_id = actor_id() OR (app.ended_at IS NULL AND is_usable);

-- A service with its last app, which says who may use it, and the app that answers now.
CREATE TEMP VIEW service_status AS
SELECT service.*, last.id AS last_app_id, last.kind, last.username, last.team_id, last.is_shared, last.is_usable,
    ready.id AS ready_app_id,
    CASE
        WHEN ready.id IS NOT NULL THEN 'ready'
        WHEN last.state != 'ended' THEN last.state
        WHEN service.launch IS NULL THEN 'stopped'
        WHEN service.is_asleep THEN 'asleep'
        ELSE 'queued'
    END AS state
FROM service JOIN app_status last ON last.id = (SELECT max(id) FROM app WHERE service_id = service.id)
LEFT JOIN app ready ON ready.id = (
    SELECT max(id) FROM app_status WHERE state = 'ready'
        AND id IN (SELECT id FROM app INDEXED BY app_live WHERE ended_at IS NULL AND service_id = service.id)
);

-- The one rule for who sees a service.
CREATE TEMP VIEW service_card AS
SELECT id, name, kind, username AS user, (SELECT team.name FROM team WHERE team.id = team_id) AS "group", state, label,
    is_shared, person_id = actor_id() AS is_mine, coalesce(ready_app_id, last_app_id) AS app_id, last_app_id,
    keep_until AS ends_at, nullif(idle_seconds, 0) AS idle_seconds, launch IS NOT NULL AND starts_on_request AS can_start_on_request,
    iif(person_id = actor_id(), problem, NULL) AS explanation
FROM service_status WHERE person_id = actor_id() OR (state != 'stopped' AND is_usable);
