-- The site's own text on the Help page.
CREATE TABLE help_text (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    text TEXT NOT NULL,
    saved_at INTEGER NOT NULL
) STRICT;

CREATE TABLE last_backup (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    made_at INTEGER NOT NULL
) STRICT;
