-- What an admin has to say on the Cluster page.
CREATE TABLE announcement (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    ends_at INTEGER -- NULL: until it is removed
) STRICT;
