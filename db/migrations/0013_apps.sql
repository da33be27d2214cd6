-- A job that serves HTTP. The row is written before the job is sent.
CREATE TABLE app (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person,
    team_id INTEGER REFERENCES team ON DELETE SET NULL,
    once_key TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    label TEXT NOT NULL UNIQUE, -- the first part of its host name, the name of its job, and that of its files
    folder TEXT NOT NULL, -- where the job writes its log and its report
    secret TEXT NOT NULL, -- what the app asks of its callers; emptied at the end
    link_key TEXT NOT NULL, -- signs its single-use links; the job never sees it
    is_shared INTEGER NOT NULL,
    job_id INTEGER,
    created_at INTEGER NOT NULL,

    -- From the job's report, for the run that Slurm started at run_started_at.
    run_started_at INTEGER,
    node TEXT,
    address TEXT,
    port INTEGER, -- NULL until it listens
    work INTEGER NOT NULL DEFAULT 0, -- changes whenever the job has been busy
    problem TEXT, -- why the report could not be used

    used_at INTEGER,
    warned_at INTEGER, -- of an idle stop
    ended_at INTEGER,
    end_cause TEXT, -- set when the portal ended it
    UNIQUE (person_id, once_key)
) STRICT;
CREATE INDEX app_by_person ON app (person_id, id);
CREATE INDEX app_live ON app (team_id) WHERE ended_at IS NULL;

-- A browser's access to one app. It lasts no longer than the sign-in or token that opened it.
CREATE TABLE app_pass (
    hash TEXT PRIMARY KEY,
    app_id INTEGER NOT NULL REFERENCES app,
    person_id INTEGER NOT NULL REFERENCES person,
    credential TEXT NOT NULL, -- the start of that session's or token's hash
    link TEXT NOT NULL UNIQUE -- the signature of the link that it was given for
) STRICT;
CREATE INDEX app_pass_by_app ON app_pass (app_id);
