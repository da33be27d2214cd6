/* SQL: an app with its owner and its job, its state, and the one rule for who may use it. */
#pragma once

/* Slurm reuses ids, but not within a day. */
#define APP_AND_JOB                                                                                                    \
    " app JOIN person owner ON owner.id = app.person_id LEFT JOIN mirror.job ON job.id = (SELECT id FROM mirror.job"   \
    " WHERE base_id = app.job_id AND username = owner.username"                                                        \
    " AND submitted_at BETWEEN app.created_at - 86400 AND app.created_at + 86400 ORDER BY submitted_at DESC LIMIT 1)"

#define APP_STATE                                                                                                      \
    "CASE WHEN app.ended_at IS NOT NULL OR job.is_over OR job.state = 'COMPLETING' THEN 'ended'"                       \
    " WHEN job.state IS NOT 'RUNNING' THEN 'queued'"                                                                   \
    " WHEN app.port IS NOT NULL AND app.run_started_at = job.started_at THEN 'ready' ELSE 'starting' END"

#define APP_TEAM_HAS(person) "EXISTS (SELECT 1 FROM member WHERE team_id = app.team_id AND person_id = " person ")"

/* The owner must be active and in the job's group, and so must anyone else. */
#define APP_IS_USABLE                                                                                                   \
    "(owner.state = 'active' AND " APP_TEAM_HAS("owner.id") " AND (owner.id = :me OR (app.is_shared AND " APP_TEAM_HAS( \
        ":me") " AND (SELECT state FROM person WHERE id = :me) = 'active')))"

#define APP_IS_VISIBLE "(owner.id = :me OR (app.ended_at IS NULL AND " APP_IS_USABLE "))"
