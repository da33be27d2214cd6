-- Lists show the partition, and still read nothing but this index.
DROP INDEX job_by_user;
CREATE INDEX job_by_user ON job (
    username, position, is_array, array_row, is_replaced, account, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at, part, suspended_seconds, shards, is_over,
    paused_at, partition
) WHERE NOT is_array OR array_row = id;

-- Each change in a node's health. IDLE, MIXED and ALLOCATED are all UP.
CREATE TABLE node_event (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    seen_at INTEGER NOT NULL
) STRICT;
CREATE INDEX node_event_by_name ON node_event (name, id);

-- The mean use of a job's GPUs over a stretch of time. The stretches grow as the job gets older.
CREATE TABLE gpu_point (
    job_row INTEGER NOT NULL,
    begins_at INTEGER NOT NULL,
    percent_sum REAL NOT NULL,
    readings INTEGER NOT NULL,
    memory_bytes INTEGER, -- the greatest
    PRIMARY KEY (job_row, begins_at)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER job_took_points AFTER DELETE ON job BEGIN
    DELETE FROM gpu_point WHERE job_row = old.id;
END;
