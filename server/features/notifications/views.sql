-- A notice that is in no message yet, with its event.
CREATE TEMP VIEW unsent_notice AS
SELECT event.*, notice.id AS notice_id, destination, note, is_mirrored AND NOT needs_details OR +due_at <= now() AS is_ready
FROM notice JOIN job_event event ON event.id = event_id
WHERE message_id IS NULL;

-- The latest end of each task of one array.
CREATE TEMP VIEW last_task_end AS
SELECT max(id), task, label, state, exit_code, signal, run_seconds FROM job_event
WHERE array_id = argument('array_id') AND kind = 'end' AND task IS NOT NULL GROUP BY task;

-- An array is live until the mirror has all its ends, and they have been followed.
CREATE TEMP VIEW open_digest AS
SELECT digest.id, array_id, destination, note, told_count, kind = 'start' AS is_start, username, base_id, name,
    task_count, ended_count, is_mirrored, is_summed_up, task_count AND ended_count >= task_count AS is_counted,
    abs(now() - touched_at) AS quiet_seconds, touched_at >= told_at AS has_news, trouble_at <= now() - 60 AS is_troubled,
    first_event_at AS oldest, touched_at AS newest,
    NOT array.is_replaced AND (
        EXISTS (SELECT 1 FROM mirror.job WHERE job.base_id = array.base_id AND NOT is_over)
        OR EXISTS (SELECT 1 FROM mirror.job WHERE change > (SELECT change FROM mirror_cursor) AND +job.base_id = array.base_id)
    ) AS is_live
FROM digest JOIN job_array array ON array.id = array_id
WHERE is_open;

-- The mirror's runs, as events need them.
-- number: some releases' accounting has no restart count, so a run that only it knows is counted on from the earlier
-- ones. Those were cut short, or requeued just after their end; any other row under this id was another job's.
-- is_superseded: the end of a run that went back into the queue is reported by the next run's row, as a requeue.
CREATE TEMP VIEW job_run AS
SELECT id, change, job_id, base_id, label, username, account, name, state, nodes, is_over, exit_code, signal,
    submitted_at AS submitted, started_at AS started, ended_at AS ended, is_array, part, is_resized,
    iif(restarts OR seen_round, restarts, (
        SELECT coalesce(max(number), 0) FROM (
            SELECT earlier.restarts + row_number() OVER (ORDER BY earlier.submitted_at DESC) AS number
            FROM mirror.job earlier
            WHERE earlier.label = job.label AND +earlier.job_id = job.job_id AND +earlier.username = job.username
            AND earlier.submitted_at BETWEEN job.submitted_at - 30 * 86400 AND job.submitted_at - 1
            AND earlier.state <> 'RESIZING' AND (
                NOT earlier.is_over OR earlier.state IN ('REQUEUED', 'NODE_FAIL', 'PREEMPTED', 'UNKNOWN')
                OR earlier.ended_at >= job.submitted_at - 600
            )
        )
    )) AS number,
    suspended_seconds - iif(is_resized, (
        SELECT coalesce(sum(ended_at - started_at - suspended_seconds), 0) FROM mirror.job earlier
        WHERE earlier.label = job.label AND +earlier.username = job.username AND +earlier.state = 'RESIZING'
        AND earlier.submitted_at < job.submitted_at
    ), 0) AS uncounted_seconds,
    EXISTS (
        SELECT 1 FROM job_event event WHERE event.label = job.label AND kind = 'start' AND is_mirrored AND occurred_at = started_at
    ) AS is_start_followed,
    state IN ('REQUEUED', 'RESIZING') OR (
        state IN ('NODE_FAIL', 'PREEMPTED', 'UNKNOWN')
        AND EXISTS (SELECT 1 FROM mirror.job later WHERE later.label = job.label AND later.submitted_at > job.submitted_at)
    ) AS is_superseded
FROM mirror.job;
