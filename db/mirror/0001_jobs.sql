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
    qos TEXT NOT NULL DEFAULT '',
    comment TEXT NOT NULL DEFAULT '',
    extra TEXT NOT NULL DEFAULT '',
    restarts INTEGER NOT NULL DEFAULT 0,
    dependency TEXT NOT NULL DEFAULT '',
    failed_node TEXT NOT NULL DEFAULT '',
    priority INTEGER NOT NULL DEFAULT 0,
    eligible_at INTEGER,
    expected_at INTEGER, -- Slurm's estimate of the start
    ahead INTEGER, -- how many jobs are before it in its partition's line
    is_array INTEGER NOT NULL DEFAULT 0,
    tasks TEXT NOT NULL DEFAULT '', -- in the one row for an array's unstarted tasks, their indexes
    task_count INTEGER NOT NULL DEFAULT 1,
    array_row INTEGER, -- the first row seen of its array, which stands for the array in lists
    position INTEGER AS ((submitted_at << 27) + job_id % (1 << 27)) STORED, -- lists are in this order
    seen_round INTEGER NOT NULL, -- the latest read that saw or missed it; an earlier one may not write it
    is_lost INTEGER NOT NULL DEFAULT 0, -- unfinished here, yet the controller no longer has it
    is_replaced INTEGER NOT NULL DEFAULT 0, -- the job was requeued, and has a later run
    is_backfill INTEGER NOT NULL DEFAULT 0, -- it ended before this mirror was made
    change INTEGER NOT NULL DEFAULT 0,
    UNIQUE (cluster, job_id, submitted_at)
) STRICT;
CREATE INDEX job_by_label ON job (label, submitted_at);
CREATE INDEX job_listed ON job (position) WHERE NOT is_array OR array_row = id;
CREATE INDEX job_by_user ON job (username, position) WHERE NOT is_array OR array_row = id;
CREATE INDEX job_by_account ON job (account, position) WHERE NOT is_array OR array_row = id;
CREATE INDEX job_by_base ON job (base_id, submitted_at);
CREATE INDEX job_by_array ON job (array_row, state, is_replaced, task_count) WHERE array_row IS NOT NULL;
CREATE INDEX job_live ON job (base_id) WHERE NOT is_over;
CREATE INDEX job_running ON job (account) WHERE state = 'RUNNING';
CREATE INDEX job_waiting ON job (seen_round) WHERE state = 'PENDING';
CREATE INDEX job_lost ON job (job_id) WHERE is_lost;

-- An array's tasks share a submit time, until one is requeued. That is taken to happen within 30 days.
CREATE TRIGGER job_joined_array AFTER INSERT ON job WHEN new.is_array BEGIN
    UPDATE job SET array_row = coalesce((
        SELECT array_row FROM job WHERE base_id = new.base_id AND cluster = new.cluster AND username = new.username
        AND submitted_at BETWEEN new.submitted_at - 2592000 AND new.submitted_at + 2592000 AND array_row
        AND (submitted_at = new.submitted_at OR restarts OR new.restarts OR job_id = new.job_id) LIMIT 1
    ), id) WHERE id = new.id;
END;

-- History may bring the runs of a job in any order.
CREATE TRIGGER job_ran_again AFTER INSERT ON job BEGIN
    UPDATE job SET is_replaced = 1 WHERE cluster = new.cluster AND job_id = new.job_id AND EXISTS (
        SELECT 1 FROM job later WHERE later.cluster = job.cluster AND later.job_id = job.job_id
        AND later.username = job.username AND (later.restarts OR job.state = 'REQUEUED')
        AND later.submitted_at BETWEEN job.submitted_at + 1 AND job.submitted_at + 2592000
    );
END;

-- `change` rises whenever a run appears or its state changes, so that a reader can follow with a cursor.
-- It stays 0 for backfill, which is no news.
CREATE INDEX job_by_change ON job (change);
CREATE TRIGGER job_appeared AFTER INSERT ON job WHEN NOT new.is_backfill BEGIN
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

-- The span of end times that has been imported from accounting.
CREATE TABLE history (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL
) STRICT;
INSERT INTO history VALUES (1, unixepoch(), unixepoch());
