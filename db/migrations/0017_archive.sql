-- Copies of what the mirror holds and Slurm cannot give again. db/mirror/ describes the columns.
CREATE TABLE archive_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    lineage TEXT NOT NULL,
    stamp INTEGER NOT NULL, -- of the last changed_day that was copied
    summed_from INTEGER NOT NULL,
    summed_until INTEGER NOT NULL,
    longest_run_seconds INTEGER NOT NULL,
    pruned_until INTEGER NOT NULL,
    sample_until INTEGER NOT NULL
) STRICT;

CREATE TABLE archived_usage_day (
    scope TEXT NOT NULL,
    day INTEGER NOT NULL,
    part TEXT NOT NULL,
    partition TEXT NOT NULL,
    gpu_type TEXT NOT NULL,
    gpu_seconds INTEGER NOT NULL,
    cpu_seconds INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    wait_seconds INTEGER NOT NULL,
    within_minute INTEGER NOT NULL,
    within_10_minutes INTEGER NOT NULL,
    within_hour INTEGER NOT NULL,
    within_6_hours INTEGER NOT NULL,
    within_day INTEGER NOT NULL,
    PRIMARY KEY (day, scope, part, partition, gpu_type)
) STRICT, WITHOUT ROWID;

CREATE TABLE archived_efficiency_day (
    scope TEXT NOT NULL,
    day INTEGER NOT NULL,
    part TEXT NOT NULL,
    runs INTEGER NOT NULL,
    cpu_used INTEGER NOT NULL, cpu_held INTEGER NOT NULL,
    memory_used INTEGER NOT NULL, memory_held INTEGER NOT NULL,
    time_used INTEGER NOT NULL, time_held INTEGER NOT NULL,
    gpu_used INTEGER NOT NULL, gpu_held INTEGER NOT NULL,
    gpu_peak_used INTEGER NOT NULL, gpu_peak_held INTEGER NOT NULL,
    gpu_memory_bytes INTEGER NOT NULL,
    PRIMARY KEY (day, scope, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE archived_cluster_load (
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

CREATE TABLE archived_share_day (
    account TEXT NOT NULL,
    day_at INTEGER NOT NULL,
    cluster_share REAL NOT NULL,
    used REAL NOT NULL,
    readings INTEGER NOT NULL,
    is_sample INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (account, day_at)
) STRICT, WITHOUT ROWID;

CREATE TABLE archived_run (
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    PRIMARY KEY (job_id, submitted_at)
) STRICT, WITHOUT ROWID;

CREATE TABLE archived_gpu_use (
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    percent REAL NOT NULL,
    readings INTEGER NOT NULL,
    memory_bytes INTEGER,
    PRIMARY KEY (job_id, submitted_at)
) STRICT, WITHOUT ROWID;
