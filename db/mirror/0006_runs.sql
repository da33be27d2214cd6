-- A heterogeneous job has a row for each part. The first stands for the job, under its plain id; the others are 23+1.
ALTER TABLE job ADD COLUMN part INTEGER NOT NULL DEFAULT -1;
-- As in accounting, a job that is resized gets a new row, which is submitted and starts at that moment.
ALTER TABLE job ADD COLUMN is_resized INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN is_batch INTEGER NOT NULL DEFAULT 1;
ALTER TABLE job ADD COLUMN shards INTEGER NOT NULL DEFAULT 0; -- gpu_types has them as parts of a GPU
ALTER TABLE job ADD COLUMN paused_at INTEGER; -- while it is suspended
ALTER TABLE job ADD COLUMN ends_by_at INTEGER; -- when a running job reaches its limit
-- As in slurm/job.h.
ALTER TABLE job ADD COLUMN output_glob TEXT NOT NULL DEFAULT '';
ALTER TABLE job ADD COLUMN error_glob TEXT NOT NULL DEFAULT '';
ALTER TABLE slurm_limit ADD COLUMN partition TEXT NOT NULL DEFAULT '';

-- With these columns, a page of one person's finished jobs reads two blocks of the index, and none of the table.
DROP INDEX job_by_user;
CREATE INDEX job_by_user ON job (
    username, position, is_array, array_row, is_replaced, account, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at, part, suspended_seconds, shards,
    is_over, paused_at
) WHERE NOT is_array OR array_row = id;

-- The logs that another job can write over.
CREATE INDEX job_by_output ON job (output_path, started_at) WHERE NOT instr(output_path, base_id);
CREATE INDEX job_by_error ON job (error_path, started_at) WHERE NOT instr(error_path, base_id) AND error_path <> output_path;

-- History may bring the runs of a job in any order.
DROP TRIGGER job_ran_again;
CREATE TRIGGER job_ran_again AFTER INSERT ON job BEGIN
    UPDATE job SET is_replaced = 1 WHERE cluster = new.cluster AND job_id = new.job_id AND EXISTS (
        SELECT 1 FROM job later WHERE later.cluster = job.cluster AND later.job_id = job.job_id
        AND later.username = job.username AND (later.restarts OR later.is_resized OR job.state IN ('REQUEUED', 'RESIZING'))
        AND later.submitted_at BETWEEN job.submitted_at + 1 AND job.submitted_at + 2592000
    );
END;

-- A task that is resized stays in its array.
DROP TRIGGER job_joined_array;
CREATE TRIGGER job_joined_array AFTER INSERT ON job WHEN new.is_array BEGIN
    UPDATE job SET array_row = coalesce((
        SELECT array_row FROM job WHERE base_id = new.base_id AND cluster = new.cluster AND username = new.username
        AND submitted_at BETWEEN new.submitted_at - 2592000 AND new.submitted_at + 2592000 AND array_row
        AND (submitted_at = new.submitted_at OR restarts OR new.restarts OR new.is_resized OR job_id = new.job_id) LIMIT 1
    ), id) WHERE id = new.id;
END;

-- What Slurm cannot give again is copied to gatehouse.db, from which a new mirror is filled: see the mirror's archive.c.
-- A mirror and the mirrors that were filled from its copy have one lineage.
ALTER TABLE usage_state ADD COLUMN lineage TEXT;
UPDATE usage_state SET lineage = lower(hex(randomblob(16)));
-- The runs that were in the sums when this mirror was filled: those that ended in this span, and those listed.
ALTER TABLE usage_state ADD COLUMN summed_from INTEGER;
ALTER TABLE usage_state ADD COLUMN summed_until INTEGER;
CREATE TABLE summed_run (
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    PRIMARY KEY (job_id, submitted_at)
) STRICT, WITHOUT ROWID;
ALTER TABLE job ADD COLUMN is_summed INTEGER NOT NULL DEFAULT 0; -- it is one of those, and never changes the sums

-- Prometheus's readings of runs that this mirror may yet hear of.
CREATE TABLE kept_gpu_use (
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    percent REAL NOT NULL,
    readings INTEGER NOT NULL,
    memory_bytes INTEGER,
    PRIMARY KEY (job_id, submitted_at)
) STRICT, WITHOUT ROWID;

-- The days whose sums have changed, in the order of their last change.
CREATE TABLE changed_day (day INTEGER PRIMARY KEY, stamp INTEGER NOT NULL) STRICT;
CREATE INDEX changed_day_by_stamp ON changed_day (stamp);
INSERT INTO changed_day SELECT day, 1 FROM usage_day WHERE scope = '*' UNION SELECT day, 1 FROM efficiency_day WHERE scope = '*';
CREATE TRIGGER usage_day_added AFTER INSERT ON usage_day BEGIN
    INSERT INTO changed_day VALUES (new.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER usage_day_changed AFTER UPDATE ON usage_day BEGIN
    INSERT INTO changed_day VALUES (new.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER usage_day_deleted AFTER DELETE ON usage_day BEGIN
    INSERT INTO changed_day VALUES (old.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER efficiency_day_added AFTER INSERT ON efficiency_day BEGIN
    INSERT INTO changed_day VALUES (new.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER efficiency_day_changed AFTER UPDATE ON efficiency_day BEGIN
    INSERT INTO changed_day VALUES (new.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;
CREATE TRIGGER efficiency_day_deleted AFTER DELETE ON efficiency_day BEGIN
    INSERT INTO changed_day VALUES (old.day, (SELECT coalesce(max(stamp), 0) + 1 FROM changed_day))
    ON CONFLICT DO UPDATE SET stamp = excluded.stamp;
END;

-- A run, cut at each midnight and by GPU type. Its first type has its CPUs and its start. Slurm does not say when a run
-- was suspended, so that time comes off its end.
DROP VIEW job_day;
CREATE VIEW job_day AS
SELECT run.id, is_over, account, username, partition, started_at, started_at / 86400 + n AS day,
    max(started_at, (started_at / 86400 + n) * 86400) AS begins_at,
    min(stops_at, (started_at / 86400 + n + 1) * 86400) AS ends_at,
    type.value ->> 0 AS gpu_type, type.value ->> 1 AS gpus, cpus * (type.key = 0) AS cpus,
    n = 0 AND type.key = 0 AND NOT is_resized AS is_start, wait_seconds
FROM (
    SELECT id, is_over, account, username, partition, started_at, cpus, is_resized,
        iif(gpu_types = '', json_array(json_array('', gpus)), gpu_types) AS types,
        max(started_at - max(coalesce(eligible_at, 0), submitted_at), 0) AS wait_seconds,
        max(started_at, iif(is_over, ended_at,
            coalesce(paused_at, (SELECT iif(error IS NULL, unixepoch(), coalesce(read_at, 0)) FROM contact)))
            - suspended_seconds) AS stops_at
    FROM job WHERE started_at IS NOT NULL
) AS run CROSS JOIN number CROSS JOIN json_each(types) AS type
WHERE n <= stops_at / 86400 - started_at / 86400;

DROP TRIGGER tally_run;
CREATE TRIGGER tally_run INSTEAD OF INSERT ON tally
WHEN NOT (SELECT is_summed FROM job WHERE id = new.job_row) BEGIN
    INSERT INTO usage_day
    SELECT iif(n, '*', account), day, iif(n, account, username), partition, gpu_type,
        new.sign * CAST(round(gpus * (ends_at - begins_at)) AS INTEGER),
        new.sign * cpus * (ends_at - begins_at), new.sign * is_start,
        new.sign * is_start * wait_seconds, new.sign * is_start * (wait_seconds < 60),
        new.sign * is_start * (wait_seconds < 600), new.sign * is_start * (wait_seconds < 3600),
        new.sign * is_start * (wait_seconds < 21600), new.sign * is_start * (wait_seconds < 86400)
    FROM job_day CROSS JOIN number WHERE id = new.job_row AND n < 2
    ON CONFLICT DO UPDATE SET gpu_seconds = gpu_seconds + excluded.gpu_seconds,
        cpu_seconds = cpu_seconds + excluded.cpu_seconds, starts = starts + excluded.starts,
        wait_seconds = wait_seconds + excluded.wait_seconds, within_minute = within_minute + excluded.within_minute,
        within_10_minutes = within_10_minutes + excluded.within_10_minutes,
        within_hour = within_hour + excluded.within_hour, within_6_hours = within_6_hours + excluded.within_6_hours,
        within_day = within_day + excluded.within_day;

    INSERT INTO efficiency_day
    SELECT iif(n, '*', account), ended_at / 86400, iif(n, account, username), new.sign,
        new.sign * coalesce(cpu_used, 0), new.sign * coalesce(cpu_held, 0),
        new.sign * coalesce(memory_used, 0), new.sign * coalesce(memory_held, 0),
        new.sign * coalesce(time_used, 0), new.sign * coalesce(time_held, 0),
        new.sign * coalesce(gpu_used, 0), new.sign * coalesce(gpu_held, 0),
        new.sign * coalesce(gpu_peak_used, 0), new.sign * coalesce(gpu_peak_held, 0), coalesce(gpu_memory_bytes, 0)
    FROM job_efficiency CROSS JOIN number WHERE id = new.job_row AND n < 2
    ON CONFLICT DO UPDATE SET runs = runs + excluded.runs,
        cpu_used = cpu_used + excluded.cpu_used, cpu_held = cpu_held + excluded.cpu_held,
        memory_used = memory_used + excluded.memory_used, memory_held = memory_held + excluded.memory_held,
        time_used = time_used + excluded.time_used, time_held = time_held + excluded.time_held,
        gpu_used = gpu_used + excluded.gpu_used, gpu_held = gpu_held + excluded.gpu_held,
        gpu_peak_used = gpu_peak_used + excluded.gpu_peak_used, gpu_peak_held = gpu_peak_held + excluded.gpu_peak_held,
        gpu_memory_bytes = max(gpu_memory_bytes, excluded.gpu_memory_bytes);

    UPDATE usage_state SET longest_run_seconds = ended_at - started_at
    FROM job WHERE job.id = new.job_row AND ended_at - started_at > longest_run_seconds;
END;

DROP TRIGGER job_tallied;
CREATE TRIGGER job_tallied AFTER INSERT ON job BEGIN
    UPDATE job SET is_summed = 1 WHERE id = new.id AND new.is_over AND (
        (SELECT new.ended_at BETWEEN summed_from AND summed_until FROM usage_state)
        OR EXISTS (SELECT 1 FROM summed_run WHERE job_id = new.job_id AND submitted_at = new.submitted_at)
        OR EXISTS (SELECT 1 FROM job_pruned WHERE job_id = new.job_id AND submitted_at = new.submitted_at)
    );
    INSERT INTO tally SELECT new.id, 1 WHERE new.is_over;
    UPDATE job SET (gpu_percent, gpu_readings, gpu_memory_bytes) = (
        SELECT percent, readings, memory_bytes FROM kept_gpu_use WHERE job_id = new.job_id AND submitted_at = new.submitted_at
    ) WHERE id = new.id AND EXISTS (SELECT 1 FROM kept_gpu_use WHERE job_id = new.job_id AND submitted_at = new.submitted_at);
END;
