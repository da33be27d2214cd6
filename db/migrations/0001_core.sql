-- Times are seconds since 1970 in UTC. A "team" is what users call a group, a word that SQL keeps for itself.

CREATE TABLE person (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    username TEXT NOT NULL,
    full_name TEXT NOT NULL,
    email TEXT NOT NULL COLLATE NOCASE,
    password_hash TEXT, -- NULL until an invited person chooses one
    -- applicant, provisioning, active, suspended, closed; or lapsed: a former applicant whose names were reused
    state TEXT NOT NULL,
    is_admin INTEGER NOT NULL DEFAULT 0,
    uid INTEGER, -- NULL: no account on the cluster
    home TEXT,
    created_at INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX person_by_username ON person (username) WHERE state <> 'lapsed';
CREATE UNIQUE INDEX person_by_email ON person (email) WHERE state <> 'lapsed';

CREATE TABLE team (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    gid INTEGER, -- NULL until the cluster has the group
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE member (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    person_id INTEGER NOT NULL REFERENCES person,
    role TEXT NOT NULL, -- member, lead
    created_at INTEGER NOT NULL,
    UNIQUE (team_id, person_id)
) STRICT;
CREATE INDEX member_by_person ON member (person_id);

CREATE TABLE session (
    hash TEXT PRIMARY KEY,
    person_id INTEGER NOT NULL REFERENCES person,
    created_at INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    proved_at INTEGER NOT NULL -- when the password was last given
) STRICT;
CREATE INDEX session_by_person ON session (person_id);

CREATE TABLE token (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    scopes TEXT NOT NULL, -- words with spaces between; "all" includes scopes that later versions add
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    used_at INTEGER
) STRICT;
CREATE INDEX token_by_person ON token (person_id);

-- A single-use link that was sent by email.
CREATE TABLE link (
    hash TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    person_id INTEGER REFERENCES person,
    data TEXT NOT NULL, -- JSON
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE throttle (
    key TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    ends_at INTEGER NOT NULL
) STRICT;

CREATE TABLE ssh_key (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person,
    type TEXT NOT NULL,
    blob TEXT NOT NULL, -- base64
    bits INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    comment TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    UNIQUE (person_id, fingerprint)
) STRICT;

CREATE TABLE request (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES person,
    team_id INTEGER REFERENCES team ON DELETE SET NULL,
    state TEXT NOT NULL, -- pending, approved, applied, failed, rejected, withdrawn
    summary TEXT NOT NULL,
    reason TEXT NOT NULL,
    details TEXT NOT NULL, -- JSON; its members depend on the kind
    steps_done INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    decider_id INTEGER REFERENCES person,
    decided_at INTEGER
) STRICT;
CREATE INDEX request_by_state ON request (state);
CREATE INDEX request_by_person ON request (person_id);

CREATE TABLE comment (
    id INTEGER PRIMARY KEY,
    request_id INTEGER NOT NULL REFERENCES request,
    person_id INTEGER NOT NULL REFERENCES person,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX comment_by_request ON comment (request_id);

-- A job sent through the portal. The row is written before Slurm is asked, so that nothing is sent twice.
CREATE TABLE submission (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person,
    once_key TEXT NOT NULL,
    state TEXT NOT NULL, -- sending, sent, unknown
    job_id INTEGER,
    warnings TEXT NOT NULL, -- JSON
    is_announced INTEGER NOT NULL DEFAULT 0, -- its end has been mailed
    created_at INTEGER NOT NULL,
    UNIQUE (person_id, once_key)
) STRICT;
CREATE INDEX submission_by_job ON submission (job_id);
CREATE INDEX submission_unannounced ON submission (id) WHERE state = 'sent' AND NOT is_announced;

CREATE TABLE message (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recipient TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL, -- emptied once sent, since it may hold a secret link
    unique_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    sent_at INTEGER
) STRICT;

-- A task that succeeds is deleted.
CREATE TABLE task (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    lane INTEGER NOT NULL,
    subject_id INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending', -- pending, failed
    version INTEGER NOT NULL DEFAULT 0, -- rises each time that it is queued anew
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    queued_at INTEGER NOT NULL,
    run_at INTEGER NOT NULL,
    UNIQUE (kind, subject_id)
) STRICT;
CREATE INDEX task_due ON task (lane, run_at) WHERE state = 'pending';

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
