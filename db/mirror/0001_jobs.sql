-- What the poller has read from Slurm.

-- One row per run. Slurm reuses ids, and gives a requeued job a new submit time.
CREATE TABLE job (
    id INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    job_id INTEGER NOT NULL,
    submitted_at INTEGER NOT NULL,
    base_id INTEGER NOT NULL, -- the id of the job's array, or its own
    label TEXT NOT NULL, -- the id as people write it: 500, or 500_17
    name TEXT NOT NULL,
    username TEXT NOT NULL,
    account TEXT NOT NULL,
    partition TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    is_over INTEGER NOT NULL,
    exit_code INTEGER,
    signal INTEGER,
    nodes TEXT NOT NULL, -- a hostlist
    node_count INTEGER NOT NULL,
    cpus INTEGER NOT NULL,
    gpus INTEGER NOT NULL,
    memory_bytes INTEGER NOT NULL,
    limit_seconds INTEGER,
    started_at INTEGER,
    ended_at INTEGER,
    folder TEXT NOT NULL,
    output_path TEXT NOT NULL,
    error_path TEXT NOT NULL,
    seen_round INTEGER NOT NULL, -- the read that last saw it; 0 once one has missed it
    change INTEGER NOT NULL DEFAULT 0,
    UNIQUE (cluster, job_id, submitted_at)
) STRICT;
CREATE INDEX job_by_label ON job (label, submitted_at);
CREATE INDEX job_by_user ON job (username, id);
CREATE INDEX job_by_account ON job (account, id);
CREATE INDEX job_live ON job (base_id) WHERE NOT is_over;
CREATE INDEX job_lost ON job (job_id) WHERE NOT is_over AND seen_round = 0;

-- `change` rises whenever a run appears or its state changes, so that a reader can follow with a cursor.
CREATE INDEX job_by_change ON job (change);
CREATE TRIGGER job_appeared AFTER INSERT ON job BEGIN
    UPDATE job SET change = (SELECT max(change) + 1 FROM job) WHERE id = new.id;
END;
CREATE TRIGGER job_changed AFTER UPDATE OF state, is_over ON job
WHEN old.state <> new.state OR old.is_over <> new.is_over BEGIN
    UPDATE job SET change = (SELECT max(change) + 1 FROM job) WHERE id = new.id;
END;

CREATE TABLE contact (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    read_at INTEGER, -- when Slurm last answered
    error TEXT -- why it does not now
) STRICT;
INSERT INTO contact (id, error) VALUES (1, 'The portal has not reached the cluster yet.');
