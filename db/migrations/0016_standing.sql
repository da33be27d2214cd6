-- admin, end_date, directory, restore. A new end date ends the second, and the directory the third.
ALTER TABLE suspension ADD COLUMN cause TEXT NOT NULL DEFAULT 'admin';
UPDATE suspension SET cause = 'end_date' WHERE actor_id IS NULL;
ALTER TABLE suspension ADD COLUMN blocked_at INTEGER; -- when Slurm was first known to have the block

-- Blocks now use more of Slurm's limits, and end SSH sessions.
INSERT OR IGNORE INTO task (kind, lane, subject_id, queued_at, run_at)
SELECT value, 0, person.id, unixepoch(), unixepoch() FROM person, json_each('["block_person", "end_sessions"]')
WHERE state IN ('suspended', 'closed') AND home IS NOT NULL
UNION ALL SELECT 'block_group', 0, team_id, unixepoch(), unixepoch() FROM term WHERE team_id AND is_over;

ALTER TABLE member_change ADD COLUMN led_until_closed INTEGER NOT NULL DEFAULT 0;

-- What an admin last set in Slurm through the portal, for Drift to compare. The names are allowance_change's.
CREATE TABLE allowance_set (
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (team_id, name)
) STRICT;

-- From the last walk through a folder's files.
ALTER TABLE space ADD COLUMN private_folders TEXT NOT NULL DEFAULT '[]'; -- JSON: inode, path and size_bytes
ALTER TABLE space ADD COLUMN walked_usage TEXT NOT NULL DEFAULT ''; -- its bytes and files at that time
ALTER TABLE space ADD COLUMN walk_due_at INTEGER NOT NULL DEFAULT 0;

-- A former member's private directory that an admin has asked to delete.
CREATE TABLE private_folder_deletion (
    space_id INTEGER NOT NULL REFERENCES space ON DELETE CASCADE,
    inode TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (space_id, inode)
) STRICT;

ALTER TABLE job_template ADD COLUMN folder TEXT NOT NULL DEFAULT '';
ALTER TABLE app ADD COLUMN form TEXT NOT NULL DEFAULT '{}'; -- JSON: what it was started with, but not its command

-- A job that someone other than its owner cancelled through the portal.
CREATE TABLE job_cancel (
    label TEXT NOT NULL,
    username TEXT NOT NULL,
    actor TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (label, username)
) STRICT;

UPDATE session SET offered_secret = NULL; -- these are sealed from now on, like second_factor.secret
