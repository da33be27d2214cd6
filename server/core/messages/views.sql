-- How far each message has got. Only its reader sees the address behind an alias.
CREATE TEMP VIEW delivery AS
SELECT message.id, channel, recipient, subject, job_user, reader_id, created_at, sent_at,
    iif(reader_id IS actor_id(), NULL, alias) AS alias,
    CASE
        WHEN sent_at IS NOT NULL THEN 'sent'
        WHEN refusal IS NOT NULL OR task.state = 'failed' THEN 'failed'
        WHEN task.error IS NOT NULL THEN 'retrying'
        ELSE 'pending'
    END AS state,
    coalesce(refusal, task.error) AS cause
FROM message
LEFT JOIN task_progress task ON subject_id = message.id AND task.kind IN ('send_mail', 'send_job_mail', 'send_job_slack');
