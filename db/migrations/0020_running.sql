-- A reservation that the portal asked for. Slurm has its nodes, and whether it is still there.
CREATE TABLE own_reservation (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    team_id INTEGER REFERENCES team ON DELETE CASCADE, -- NULL: maintenance
    reason TEXT NOT NULL,
    ends_at INTEGER NOT NULL
) STRICT;
CREATE INDEX own_reservation_by_end ON own_reservation (ends_at);

-- A job whose log its owner lets others read: the admins while a question is open, or else the job's group.
CREATE TABLE job_share (
    username TEXT NOT NULL,
    label TEXT NOT NULL,
    request_id INTEGER NOT NULL, -- 0: with the group
    created_at INTEGER NOT NULL, -- a later job with the same id is not shared
    PRIMARY KEY (username, label, request_id)
) STRICT;

-- A run whose GPUs the idle policy found idle.
CREATE TABLE idle_warning (
    job_id INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    state TEXT NOT NULL, -- warned, needed, cancelled; in a dry run, would_warn and would_cancel
    label TEXT NOT NULL,
    username TEXT NOT NULL,
    account TEXT NOT NULL,
    changed_at INTEGER NOT NULL,
    PRIMARY KEY (job_id, started_at)
) STRICT;

CREATE TABLE statement_grant (
    team_id INTEGER PRIMARY KEY REFERENCES team ON DELETE CASCADE,
    name TEXT NOT NULL
) STRICT;

-- A month in which the portal ran, by its first second.
CREATE TABLE statement_month (
    begins_at INTEGER PRIMARY KEY,
    last_team_id INTEGER NOT NULL DEFAULT 0, -- its statements have gone to the groups up to this one
    is_sent INTEGER NOT NULL DEFAULT 0
) STRICT;
