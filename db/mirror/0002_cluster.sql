-- Each of these is replaced whole by every read. slurm/cluster.h and slurm/limits.h describe the values.

CREATE TABLE node (name TEXT NOT NULL, node_json TEXT NOT NULL) STRICT;
CREATE TABLE partition (name TEXT NOT NULL, partition_json TEXT NOT NULL) STRICT;

CREATE TABLE reservation (
    name TEXT NOT NULL,
    nodes TEXT NOT NULL, -- a hostlist
    node_count INTEGER NOT NULL,
    is_maintenance INTEGER NOT NULL,
    has_all_nodes INTEGER NOT NULL,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL
) STRICT;

CREATE TABLE slurm_limit (
    reason TEXT NOT NULL,
    holder TEXT NOT NULL,
    username TEXT NOT NULL,
    amount INTEGER NOT NULL
) STRICT;
CREATE INDEX limit_by_holder ON slurm_limit (holder, reason, username);
