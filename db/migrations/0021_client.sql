-- The most GPU-hours that jobs sent with a token may use. NULL: no cap.
ALTER TABLE token ADD COLUMN gpu_hours_cap INTEGER;
-- The capped token that a job was sent with, and the most that the job could use.
ALTER TABLE submission ADD COLUMN token_id INTEGER;
ALTER TABLE submission ADD COLUMN most_gpu_seconds INTEGER NOT NULL DEFAULT 0;
CREATE INDEX submission_by_token ON submission (token_id) WHERE token_id IS NOT NULL;

-- A program that waits for someone to confirm its code in a browser (RFC 8628).
CREATE TABLE device_login (
    hash TEXT PRIMARY KEY, -- of the secret with which it asks
    code TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    scopes TEXT NOT NULL,
    gpu_hours_cap INTEGER,
    address TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending', -- pending, allowed, denied
    person_id INTEGER REFERENCES person,
    expires_at INTEGER NOT NULL
) STRICT;
