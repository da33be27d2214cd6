-- What the last scan found. There is no row on a site without a model cache.
CREATE TABLE model_cache (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    path TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    free_bytes INTEGER NOT NULL,
    has_access_times INTEGER NOT NULL,
    scanned_at INTEGER NOT NULL
) STRICT;

-- A model or a dataset. The row outlasts its files, and with it who may read them.
CREATE TABLE model (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    folder TEXT NOT NULL UNIQUE, -- its name in the cache, or the full path of a plain folder
    type TEXT NOT NULL, -- model, dataset
    repo TEXT NOT NULL COLLATE NOCASE,
    state TEXT NOT NULL DEFAULT 'absent', -- absent, ready, removing
    revision TEXT, -- the commit of main, or else the newest; NULL for a plain folder
    revisions TEXT NOT NULL DEFAULT '[]', -- JSON
    has_main INTEGER NOT NULL DEFAULT 0,
    has_trees INTEGER NOT NULL DEFAULT 0, -- another client left its lists of files
    size_bytes INTEGER NOT NULL DEFAULT 0,
    licence TEXT,
    is_gated INTEGER NOT NULL DEFAULT 0,
    is_private INTEGER NOT NULL DEFAULT 0,
    is_restricted INTEGER NOT NULL DEFAULT 0, -- only its readers can open its files
    is_pinned INTEGER NOT NULL DEFAULT 0,
    upstream_revision TEXT,
    checked_at INTEGER NOT NULL DEFAULT 0, -- when the Hub was last asked
    added_at INTEGER NOT NULL DEFAULT 0,
    used_at INTEGER NOT NULL DEFAULT 0,
    kept_at INTEGER NOT NULL DEFAULT 0,
    noticed_at INTEGER -- when its removal was announced
) STRICT;
CREATE INDEX model_by_repo ON model (repo);

CREATE TABLE model_download (
    request_id INTEGER PRIMARY KEY REFERENCES request,
    model_id INTEGER NOT NULL REFERENCES model,
    plan TEXT NOT NULL DEFAULT '{}', -- JSON. The request's details repeat it, but not for a private repository.
    size_bytes INTEGER NOT NULL, -- what the cache lacks
    done_bytes INTEGER, -- NULL unless it is running
    failures INTEGER NOT NULL DEFAULT 0,
    cause TEXT -- of the last failure
) STRICT;
CREATE INDEX model_download_by_model ON model_download (model_id);

-- Whoever made a request, and those who joined it.
CREATE TABLE model_asker (
    request_id INTEGER NOT NULL REFERENCES model_download,
    person_id INTEGER NOT NULL REFERENCES person,
    is_told INTEGER NOT NULL DEFAULT 0, -- how it ended
    PRIMARY KEY (request_id, person_id)
) STRICT;
CREATE INDEX model_asker_untold ON model_asker (request_id) WHERE NOT is_told;

CREATE TABLE model_reader (
    model_id INTEGER NOT NULL REFERENCES model,
    person_id INTEGER NOT NULL REFERENCES person,
    accepted_at INTEGER, -- the licence
    allowed_at INTEGER,
    PRIMARY KEY (model_id, person_id)
) STRICT;
