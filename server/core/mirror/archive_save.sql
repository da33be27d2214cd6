-- Copies what has changed in the mirror. Every run that ended in the span from summed_from to summed_until is in the
-- sums, and so is each in archived_run.
INSERT OR IGNORE INTO archive_state SELECT 1, lineage, 0, 0, 0, 0, 0, 0 FROM mirror.usage_state;

CREATE TEMP VIEW IF NOT EXISTS unsaved_day AS
SELECT day FROM mirror.changed_day WHERE stamp > (SELECT stamp FROM archive_state);

-- The sums have no index by day alone, so their scopes are named.
DELETE FROM archived_usage_day WHERE day IN unsaved_day;
INSERT INTO archived_usage_day SELECT * FROM mirror.usage_day WHERE day IN unsaved_day
AND scope IN (SELECT '*' UNION SELECT part FROM mirror.usage_day WHERE scope = '*' AND day IN unsaved_day);

DELETE FROM archived_efficiency_day WHERE day IN unsaved_day;
INSERT INTO archived_efficiency_day SELECT * FROM mirror.efficiency_day WHERE day IN unsaved_day
AND scope IN (SELECT '*' UNION SELECT part FROM mirror.efficiency_day WHERE scope = '*' AND day IN unsaved_day);

DELETE FROM archived_cluster_load
WHERE begins_at IN (SELECT begins_at FROM archived_cluster_load EXCEPT SELECT begins_at FROM mirror.cluster_load);
REPLACE INTO archived_cluster_load SELECT * FROM mirror.cluster_load EXCEPT SELECT * FROM archived_cluster_load;

DELETE FROM archived_share_day
WHERE (account, day_at) IN (SELECT account, day_at FROM archived_share_day EXCEPT SELECT account, day_at FROM mirror.share_day);
REPLACE INTO archived_share_day SELECT * FROM mirror.share_day EXCEPT SELECT * FROM archived_share_day;

INSERT INTO archived_gpu_use
SELECT job_id, submitted_at, gpu_percent, gpu_readings, gpu_memory_bytes
FROM unsaved_day CROSS JOIN mirror.job INDEXED BY job_ended
WHERE is_over AND started_at IS NOT NULL AND ended_at BETWEEN day * 86400 AND day * 86400 + 86399 AND gpu_readings
UNION ALL
SELECT job_id, submitted_at, gpu_percent, gpu_readings, gpu_memory_bytes
FROM mirror.job INDEXED BY job_running WHERE state = 'RUNNING' AND gpu_readings
ON CONFLICT DO UPDATE SET percent = excluded.percent, readings = excluded.readings, memory_bytes = excluded.memory_bytes
WHERE readings <> excluded.readings;

DELETE FROM archived_gpu_use
WHERE (SELECT mirror.usage_state.pruned_until > archive_state.pruned_until FROM mirror.usage_state, archive_state)
AND submitted_at < (SELECT pruned_until - longest_run_seconds FROM mirror.usage_state)
AND NOT EXISTS (
    SELECT 1 FROM mirror.job WHERE cluster = (SELECT cluster FROM mirror.job ORDER BY id DESC LIMIT 1)
    AND job.job_id = archived_gpu_use.job_id AND job.submitted_at = archived_gpu_use.submitted_at
);

-- Accounting may report a run a little after its end, so the span stops an hour short.
UPDATE archive_state SET (stamp, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until) = (
    SELECT (SELECT coalesce(max(stamp), 0) FROM mirror.changed_day), min(first_at, coalesce(summed_from, first_at)),
        max(last_at - 3600, coalesce(summed_until, 0)), longest_run_seconds, pruned_until, sample_until
    FROM mirror.usage_state, mirror.history
);

DELETE FROM archived_run
WHERE ended_at BETWEEN (SELECT summed_from FROM archive_state) AND (SELECT summed_until FROM archive_state);
INSERT OR IGNORE INTO archived_run
SELECT job_id, submitted_at, ended_at FROM mirror.job INDEXED BY job_ended
WHERE is_over AND started_at IS NOT NULL AND ended_at > (SELECT summed_until FROM archive_state)
UNION ALL
SELECT job_id, submitted_at, ended_at FROM mirror.job INDEXED BY job_ended
WHERE is_over AND started_at IS NOT NULL AND ended_at < (SELECT summed_from FROM archive_state);
