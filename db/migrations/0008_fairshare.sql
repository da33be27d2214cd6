-- An admin's edit that has not reached Slurm yet. Slurm holds a group's limits; the portal keeps no copy to enforce.
CREATE TABLE allowance_change (
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    name TEXT NOT NULL, -- shares, gpu_limit, budget_minutes
    value INTEGER NOT NULL, -- -1: no limit
    PRIMARY KEY (team_id, name)
) STRICT;

CREATE TABLE boost (
    id INTEGER PRIMARY KEY REFERENCES request, -- made when the request is approved
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    factor INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    is_over INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX boost_by_team ON boost (team_id);
CREATE INDEX boost_open ON boost (ends_at) WHERE NOT is_over;

-- What a boosted group's shares return to. Any value in Slurm but the last two is an admin's, and replaces the base.
CREATE TABLE raised_shares (
    team_id INTEGER PRIMARY KEY REFERENCES team ON DELETE CASCADE,
    base INTEGER NOT NULL,
    written INTEGER NOT NULL,
    replaced INTEGER -- what Slurm had before, until the write is known to have worked
) STRICT;
