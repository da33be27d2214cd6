-- A lasting address, which one app after another answers at.
CREATE TABLE service (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person,
    name TEXT NOT NULL,
    label TEXT NOT NULL UNIQUE, -- the first part of its host name

    -- While the portal starts its jobs. The launch holds the command, and goes when the service stops.
    launch TEXT,
    keep_until INTEGER,
    idle_seconds INTEGER NOT NULL DEFAULT 0,
    starts_on_request INTEGER NOT NULL DEFAULT 0,
    is_asleep INTEGER NOT NULL DEFAULT 0,
    used_at INTEGER, -- NULL from a start or a waking until it is ready
    failures INTEGER NOT NULL DEFAULT 0, -- in a row
    retry_at INTEGER,
    problem TEXT, -- why its next job is late, or why it was stopped
    UNIQUE (person_id, name)
) STRICT;

ALTER TABLE app ADD COLUMN service_id INTEGER REFERENCES service;
ALTER TABLE app ADD COLUMN ready_at INTEGER;
ALTER TABLE app ADD COLUMN is_judged INTEGER NOT NULL DEFAULT 0; -- its service has taken note of how it ended
ALTER TABLE app ADD COLUMN has_workers INTEGER NOT NULL DEFAULT 0;
CREATE INDEX app_by_service ON app (service_id, id) WHERE service_id IS NOT NULL;
