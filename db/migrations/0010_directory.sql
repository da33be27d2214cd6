-- Someone whom `gatehouse import` added.
CREATE TABLE imported_person (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    invited_at INTEGER
) STRICT;

-- A difference between the cluster and this database, as the last check found it.
CREATE TABLE drift (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, -- see server/directory/drift.c
    username TEXT NOT NULL, -- this or the next may be empty
    group_name TEXT NOT NULL,
    can_repair INTEGER NOT NULL,
    found_at INTEGER NOT NULL,
    UNIQUE (kind, username, group_name)
) STRICT;

-- Its one row.
CREATE TABLE drift_check (
    checked_at INTEGER, -- the last one that was completed
    is_partial INTEGER NOT NULL, -- it found more than is kept
    cause TEXT -- why a later one failed
) STRICT;
INSERT INTO drift_check VALUES (NULL, 0, NULL);
