-- What runs have used, summed by day in UTC. Triggers keep the sums equal to the finished rows of `job`, except that
-- deleting a row takes nothing away. Runs that are still going are added when a page asks.

ALTER TABLE job ADD COLUMN gpu_types TEXT NOT NULL DEFAULT ''; -- as in slurm/tres.h
ALTER TABLE job ADD COLUMN gpu_detail TEXT NOT NULL DEFAULT ''; -- as in slurm/job.h
ALTER TABLE job ADD COLUMN suspended_seconds INTEGER NOT NULL DEFAULT 0;
-- From accounting's record of its steps. NULL was not measured.
ALTER TABLE job ADD COLUMN is_measured INTEGER NOT NULL DEFAULT 0; -- accounting has been asked
ALTER TABLE job ADD COLUMN cpu_used_ms INTEGER;
ALTER TABLE job ADD COLUMN memory_used_bytes INTEGER;
ALTER TABLE job ADD COLUMN gpu_peak_percent REAL;
-- From Prometheus; the memory from either.
ALTER TABLE job ADD COLUMN gpu_percent REAL; -- the mean of its readings
ALTER TABLE job ADD COLUMN gpu_readings INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN gpu_memory_bytes INTEGER; -- the peak on one GPU

CREATE INDEX job_accruing ON job (account) WHERE NOT is_over AND started_at IS NOT NULL;
CREATE INDEX job_ended ON job (ended_at) WHERE is_over AND started_at IS NOT NULL;
CREATE INDEX job_ended_by_account ON job (account, ended_at) WHERE is_over AND started_at IS NOT NULL;
CREATE INDEX job_unmeasured ON job (ended_at) WHERE is_over AND started_at IS NOT NULL AND NOT is_measured;

-- Each run counts twice: in the scope of its account, whose parts are users, and in the scope '*', whose parts are
-- accounts.
CREATE TABLE usage_day (
    scope TEXT NOT NULL,
    day INTEGER NOT NULL, -- since 1970
    part TEXT NOT NULL,
    partition TEXT NOT NULL,
    gpu_type TEXT NOT NULL,
    gpu_seconds INTEGER NOT NULL,
    cpu_seconds INTEGER NOT NULL,
    starts INTEGER NOT NULL, -- the rest is about the runs that started on this day
    wait_seconds INTEGER NOT NULL,
    within_minute INTEGER NOT NULL,
    within_10_minutes INTEGER NOT NULL,
    within_hour INTEGER NOT NULL,
    within_6_hours INTEGER NOT NULL,
    within_day INTEGER NOT NULL,
    PRIMARY KEY (scope, day, part, partition, gpu_type)
) STRICT, WITHOUT ROWID;

-- By the day of a run's end. Each pair is what was used and what was held, by the runs for which it was measured.
CREATE TABLE efficiency_day (
    scope TEXT NOT NULL,
    day INTEGER NOT NULL,
    part TEXT NOT NULL,
    runs INTEGER NOT NULL,
    cpu_used INTEGER NOT NULL, cpu_held INTEGER NOT NULL,
    memory_used INTEGER NOT NULL, memory_held INTEGER NOT NULL,
    time_used INTEGER NOT NULL, time_held INTEGER NOT NULL,
    gpu_used INTEGER NOT NULL, gpu_held INTEGER NOT NULL,
    gpu_peak_used INTEGER NOT NULL, gpu_peak_held INTEGER NOT NULL,
    gpu_memory_bytes INTEGER NOT NULL, -- the greatest; 0 was not measured
    PRIMARY KEY (scope, day, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE usage_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    longest_run_seconds INTEGER NOT NULL DEFAULT 0,
    pruned_until INTEGER NOT NULL DEFAULT 0, -- the latest end of a run that has been deleted
    sample_until INTEGER NOT NULL DEFAULT 0, -- before this time the figures are the demo's samples
    gpus_read_at INTEGER, -- when Prometheus last answered
    gpus_error TEXT
) STRICT;
INSERT INTO usage_state (id) VALUES (1);

CREATE TABLE number (n INTEGER PRIMARY KEY) STRICT;
WITH RECURSIVE counted (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n < 3660)
INSERT INTO number SELECT n FROM counted;

-- A run, cut at each midnight and by GPU type. Its first type has its CPUs and its start. Slurm does not say when a run
-- was suspended, so that time comes off its end.
CREATE VIEW job_day AS
SELECT run.id, is_over, account, username, partition, started_at, started_at / 86400 + n AS day,
    max(started_at, (started_at / 86400 + n) * 86400) AS begins_at,
    min(stops_at, (started_at / 86400 + n + 1) * 86400) AS ends_at,
    type.value ->> 0 AS gpu_type, type.value ->> 1 AS gpus, cpus * (type.key = 0) AS cpus,
    n = 0 AND type.key = 0 AS is_start, wait_seconds
FROM (
    SELECT id, is_over, account, username, partition, started_at, cpus,
        iif(gpu_types = '', json_array(json_array('', gpus)), gpu_types) AS types,
        max(started_at - max(coalesce(eligible_at, 0), submitted_at), 0) AS wait_seconds,
        max(started_at, iif(is_over, ended_at, (SELECT iif(error IS NULL, unixepoch(), coalesce(read_at, 0)) FROM contact))
            - suspended_seconds) AS stops_at
    FROM job WHERE started_at IS NOT NULL
) AS run CROSS JOIN number CROSS JOIN json_each(types) AS type
WHERE n <= stops_at / 86400 - started_at / 86400;

-- A job that was stopped early says nothing about its time limit.
CREATE VIEW job_efficiency AS
SELECT id, account, username, ended_at, seconds,
    cpu_used_ms AS cpu_used, iif(cpu_used_ms IS NULL, NULL, cpus * seconds * 1000) AS cpu_held,
    iif(memory_bytes, (memory_used_bytes >> 20) * seconds, NULL) AS memory_used,
    iif(memory_used_bytes IS NULL, NULL, (memory_bytes >> 20) * seconds) AS memory_held,
    min(seconds, time_held) AS time_used, time_held,
    CAST(gpu_percent * gpus * seconds AS INTEGER) AS gpu_used, iif(gpu_percent IS NULL, NULL, 100 * gpus * seconds) AS gpu_held,
    CAST(gpu_peak_percent * gpus * seconds AS INTEGER) AS gpu_peak_used,
    iif(gpu_peak_percent IS NULL, NULL, 100 * gpus * seconds) AS gpu_peak_held, gpu_memory_bytes
FROM (
    SELECT *, max(ended_at - started_at - suspended_seconds, 0) AS seconds,
        iif(state IN ('COMPLETED', 'TIMEOUT'), limit_seconds, NULL) AS time_held
    FROM job WHERE is_over AND started_at IS NOT NULL AND ended_at IS NOT NULL
);

-- Inserting here adds a finished run to the sums, or with the sign -1 takes it out.
CREATE VIEW tally (job_row, sign) AS SELECT 0, 0 WHERE false;
CREATE TRIGGER tally_run INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO usage_day
    SELECT iif(n, '*', account), day, iif(n, account, username), partition, gpu_type,
        new.sign * gpus * (ends_at - begins_at), new.sign * cpus * (ends_at - begins_at), new.sign * is_start,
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
INSERT INTO tally SELECT id, 1 FROM job WHERE is_over;

-- Deleted runs that Slurm may tell of again, because they ended at an edge of the history that has been imported.
CREATE TABLE job_pruned (
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    pruned_at INTEGER NOT NULL,
    PRIMARY KEY (job_id, submitted_at)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER job_deleted AFTER DELETE ON job WHEN old.is_over AND old.ended_at IS NOT NULL BEGIN
    UPDATE usage_state SET pruned_until = old.ended_at WHERE pruned_until < old.ended_at;
    INSERT OR IGNORE INTO job_pruned SELECT old.job_id, old.submitted_at, unixepoch() FROM history
    WHERE abs(old.ended_at - first_at) < 86400 OR old.ended_at > last_at - 86400;
END;

CREATE TRIGGER job_tallied AFTER INSERT ON job WHEN new.is_over
AND NOT EXISTS (SELECT 1 FROM job_pruned WHERE job_id = new.job_id AND submitted_at = new.submitted_at) BEGIN
    INSERT INTO tally VALUES (new.id, 1);
END;

-- These two share one condition: that something which the views read has changed.
CREATE TRIGGER job_untallied BEFORE UPDATE OF is_over, state, account, partition, gpus, gpu_types, cpus, memory_bytes,
    limit_seconds, eligible_at, started_at, ended_at, suspended_seconds, cpu_used_ms, memory_used_bytes, gpu_percent,
    gpu_peak_percent, gpu_memory_bytes ON job
WHEN old.is_over AND (old.is_over, old.state, old.account, old.partition, old.gpus, old.gpu_types, old.cpus,
    old.memory_bytes, old.limit_seconds, old.eligible_at, old.started_at, old.ended_at, old.suspended_seconds,
    old.cpu_used_ms, old.memory_used_bytes, old.gpu_percent, old.gpu_peak_percent, old.gpu_memory_bytes)
IS NOT (new.is_over, new.state, new.account, new.partition, new.gpus, new.gpu_types, new.cpus,
    new.memory_bytes, new.limit_seconds, new.eligible_at, new.started_at, new.ended_at, new.suspended_seconds,
    new.cpu_used_ms, new.memory_used_bytes, new.gpu_percent, new.gpu_peak_percent, new.gpu_memory_bytes) BEGIN
    INSERT INTO tally VALUES (old.id, -1);
END;
CREATE TRIGGER job_retallied AFTER UPDATE OF is_over, state, account, partition, gpus, gpu_types, cpus, memory_bytes,
    limit_seconds, eligible_at, started_at, ended_at, suspended_seconds, cpu_used_ms, memory_used_bytes, gpu_percent,
    gpu_peak_percent, gpu_memory_bytes ON job
WHEN new.is_over AND (old.is_over, old.state, old.account, old.partition, old.gpus, old.gpu_types, old.cpus,
    old.memory_bytes, old.limit_seconds, old.eligible_at, old.started_at, old.ended_at, old.suspended_seconds,
    old.cpu_used_ms, old.memory_used_bytes, old.gpu_percent, old.gpu_peak_percent, old.gpu_memory_bytes)
IS NOT (new.is_over, new.state, new.account, new.partition, new.gpus, new.gpu_types, new.cpus,
    new.memory_bytes, new.limit_seconds, new.eligible_at, new.started_at, new.ended_at, new.suspended_seconds,
    new.cpu_used_ms, new.memory_used_bytes, new.gpu_percent, new.gpu_peak_percent, new.gpu_memory_bytes) BEGIN
    INSERT INTO tally VALUES (new.id, 1);
END;

-- Where Slurm has been seen to measure GPUs. It writes 0 both for an idle GPU and for one that it cannot measure.
CREATE TABLE gpu_gathering (partition TEXT NOT NULL, gpu_type TEXT NOT NULL, PRIMARY KEY (partition, gpu_type)) STRICT;

-- The latest reading of each GPU that a running job holds.
CREATE TABLE gpu_reading (
    job_row INTEGER NOT NULL,
    device TEXT NOT NULL, -- gpu1/0
    percent REAL NOT NULL,
    idle_since INTEGER,
    read_at INTEGER NOT NULL,
    PRIMARY KEY (job_row, device)
) STRICT, WITHOUT ROWID;

-- Sums of samples of the whole cluster: a row for each hour, and for each day once they are old.
CREATE TABLE cluster_load (
    begins_at INTEGER PRIMARY KEY,
    samples INTEGER NOT NULL,
    gpus INTEGER NOT NULL,
    gpus_used INTEGER NOT NULL,
    gpus_unavailable INTEGER NOT NULL,
    cpus INTEGER NOT NULL,
    cpus_used INTEGER NOT NULL,
    running_jobs INTEGER NOT NULL,
    waiting_jobs INTEGER NOT NULL,
    waiting_gpus INTEGER NOT NULL
) STRICT;
