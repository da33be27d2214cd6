-- An upload by tus. What has arrived is in a part beside `path`, whose size is the upload's offset.
CREATE TABLE upload (
    id TEXT PRIMARY KEY,
    person_id INTEGER NOT NULL REFERENCES person,
    path TEXT NOT NULL,
    length INTEGER NOT NULL,
    replaces INTEGER NOT NULL,
    metadata TEXT NOT NULL, -- as the client sent it
    inode INTEGER, -- of the part
    turn INTEGER NOT NULL DEFAULT 0, -- counts the requests that have written; only the latest may go on
    is_whole INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX upload_by_expiry ON upload (expires_at);
CREATE INDEX upload_unfinished ON upload (person_id) WHERE NOT is_whole;

ALTER TABLE app ADD COLUMN is_terminal INTEGER NOT NULL DEFAULT 0;
-- A terminal may be a guest in a job that was running already: that job's own id and start, and its id as it is shown.
ALTER TABLE app ADD COLUMN host_job_id INTEGER;
ALTER TABLE app ADD COLUMN host_started_at INTEGER;
ALTER TABLE app ADD COLUMN host_label TEXT;
