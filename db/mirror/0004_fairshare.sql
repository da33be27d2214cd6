-- Slurm's associations in its own order, replaced whole by every read. slurm/shares.h describes the values.
CREATE TABLE share (
    id INTEGER PRIMARY KEY,
    account TEXT NOT NULL,
    username TEXT NOT NULL,
    partition TEXT NOT NULL,
    parent TEXT NOT NULL,
    shares INTEGER NOT NULL,
    raw_usage INTEGER NOT NULL,
    normalized_shares REAL,
    normalized_usage REAL,
    effective_usage REAL,
    factor REAL,
    level REAL, -- may be Inf
    budgets_json TEXT NOT NULL,
    -- The rest is worked out for an account's own row.
    depth INTEGER NOT NULL DEFAULT 0,
    pool TEXT, -- the account whose shares it uses: itself, unless its shares are "parent"
    cluster_share REAL,
    best_factor REAL, -- what it is ranked by
    billing_rate REAL NOT NULL DEFAULT 0, -- of the jobs that run in it or below it, for each second
    gpu_rate REAL NOT NULL DEFAULT 0,
    cpu_rate REAL NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX share_by_account ON share (account, username);
CREATE INDEX share_of_accounts ON share (parent) WHERE username = '';

CREATE TABLE share_reading (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    settings_json TEXT, -- as in slurm/priority.h, and their source
    read_at INTEGER,
    usage_at INTEGER, -- about when Slurm last worked out usage
    error TEXT -- why the last read failed
) STRICT;
INSERT INTO share_reading (id) VALUES (1);

CREATE TABLE billing_weight (partition TEXT PRIMARY KEY, weights TEXT NOT NULL) STRICT;
CREATE TABLE usage_factor (qos TEXT PRIMARY KEY, factor REAL NOT NULL) STRICT;

-- Each read is rolled into the mean of its day, and days that are no longer shown are dropped.
CREATE TABLE share_day (
    account TEXT NOT NULL,
    day_at INTEGER NOT NULL,
    cluster_share REAL NOT NULL,
    used REAL NOT NULL,
    readings INTEGER NOT NULL,
    is_sample INTEGER NOT NULL DEFAULT 0, -- made up, for the demo
    PRIMARY KEY (account, day_at)
) STRICT, WITHOUT ROWID;
