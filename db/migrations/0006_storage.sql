-- A home or a shared folder: a directory with a limit.
CREATE TABLE space (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, -- home, folder
    name TEXT NOT NULL,
    path TEXT, -- NULL until the folder is made
    state TEXT NOT NULL, -- making, open, closed, deleting
    owner_id INTEGER REFERENCES person, -- NULL: an adopted home whose user is not in the portal
    team_id INTEGER REFERENCES team,
    base_bytes INTEGER, -- NULL: no limit
    limit_files INTEGER NOT NULL, -- 0: no limit
    is_standard INTEGER NOT NULL DEFAULT 0, -- those two follow the site's settings
    created_at INTEGER NOT NULL,
    ends_at INTEGER,
    reminded_days INTEGER, -- how long before its end the latest reminder was due
    warned_level INTEGER NOT NULL DEFAULT 0,
    skipped_files INTEGER NOT NULL DEFAULT 0, -- those that the last change of members had to leave as they were

    -- What the file system said last.
    is_watched INTEGER NOT NULL DEFAULT 0, -- a reading has begun since its limit was last set
    read_at INTEGER,
    used_bytes INTEGER NOT NULL DEFAULT 0,
    used_files INTEGER NOT NULL DEFAULT 0,
    found_limit_bytes INTEGER,
    is_drifted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (kind, name)
) STRICT;
CREATE INDEX space_by_owner ON space (owner_id);
CREATE INDEX space_by_end ON space (ends_at) WHERE state = 'open';

-- A folder's owner is one of its members.
CREATE TABLE space_member (
    space_id INTEGER NOT NULL REFERENCES space ON DELETE CASCADE,
    person_id INTEGER NOT NULL REFERENCES person,
    access TEXT NOT NULL, -- write, read; or none: a former member, whose files pass to the owner
    PRIMARY KEY (space_id, person_id)
) STRICT;
CREATE INDEX space_member_by_person ON space_member (person_id);

CREATE TABLE storage_grant (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space_id INTEGER NOT NULL REFERENCES space ON DELETE CASCADE,
    request_id INTEGER NOT NULL UNIQUE REFERENCES request,
    extra_bytes INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    reminded_days INTEGER,
    is_over INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX storage_grant_by_space ON storage_grant (space_id);
CREATE INDEX storage_grant_by_end ON storage_grant (ends_at) WHERE NOT is_over;

-- The last reading of each day, for 90 days.
CREATE TABLE space_day (
    space_id INTEGER NOT NULL REFERENCES space ON DELETE CASCADE,
    day INTEGER NOT NULL, -- since 1970
    used_bytes INTEGER NOT NULL,
    limit_bytes INTEGER,
    PRIMARY KEY (space_id, day)
) STRICT, WITHOUT ROWID;

-- What takes up a space, as one person may see it.
CREATE TABLE space_scan (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space_id INTEGER NOT NULL REFERENCES space ON DELETE CASCADE,
    person_id INTEGER NOT NULL REFERENCES person,
    state TEXT NOT NULL, -- running, done, failed
    largest TEXT NOT NULL DEFAULT '[]', -- JSON
    is_partial INTEGER NOT NULL DEFAULT 0,
    finished_at INTEGER,
    UNIQUE (space_id, person_id)
) STRICT;

-- The file system that holds the spaces of one kind.
CREATE TABLE volume (
    kind TEXT PRIMARY KEY,
    root TEXT, -- NULL: never read, or the site has no such place
    backend TEXT,
    file_system TEXT, -- equal when homes and folders share one
    is_enforced INTEGER NOT NULL DEFAULT 1,
    limits_files INTEGER NOT NULL DEFAULT 0,
    total_bytes INTEGER,
    free_bytes INTEGER,
    read_at INTEGER,
    error TEXT
) STRICT;
INSERT INTO volume (kind) VALUES ('home'), ('folder');
