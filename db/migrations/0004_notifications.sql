-- What a person wants to hear of. Without a row, the defaults hold.
CREATE TABLE notification_choice (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    events TEXT NOT NULL, -- words with spaces between: start end failure requeue time_limit
    channels TEXT NOT NULL, -- likewise: email slack group_channel
    min_run_seconds INTEGER NOT NULL,
    has_log INTEGER NOT NULL
) STRICT;

-- How far mirror.job has been followed. What happened before `began_at` is history.
CREATE TABLE mirror_cursor (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    change INTEGER NOT NULL,
    began_at INTEGER NOT NULL
) STRICT;
INSERT INTO mirror_cursor VALUES (1, 0, unixepoch());

CREATE TABLE job_array (
    id INTEGER PRIMARY KEY,
    username TEXT NOT NULL,
    base_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    task_count INTEGER NOT NULL, -- 0: not known
    ended_count INTEGER NOT NULL DEFAULT 0,
    is_mirrored INTEGER NOT NULL,
    is_summed_up INTEGER NOT NULL, -- Slurm has mailed the end of the whole array
    first_event_at INTEGER NOT NULL,
    last_event_at INTEGER NOT NULL,
    touched_at INTEGER NOT NULL, -- when its latest event was learnt
    is_replaced INTEGER NOT NULL DEFAULT 0 -- Slurm has given its id to a later array
) STRICT;
CREATE UNIQUE INDEX job_array_current ON job_array (username, base_id) WHERE NOT is_replaced;

-- One event of one run of a job, whether the mirror or gatehouse-mail told of it first.
CREATE TABLE job_event (
    id INTEGER PRIMARY KEY,
    username TEXT NOT NULL,
    label TEXT NOT NULL,
    run INTEGER NOT NULL, -- how often the job had been requeued before
    kind TEXT NOT NULL, -- as in slurm/mail_call.h
    job_id INTEGER NOT NULL,
    array_id INTEGER REFERENCES job_array ON DELETE CASCADE,
    task INTEGER, -- its index in its array
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    nodes TEXT NOT NULL, -- empty if it never started
    exit_code INTEGER NOT NULL,
    signal INTEGER NOT NULL,
    run_seconds INTEGER NOT NULL,
    occurred_at INTEGER NOT NULL,
    is_mirrored INTEGER NOT NULL,
    needs_details INTEGER NOT NULL, -- the three columns below are still to be fetched
    cpu_seconds INTEGER,
    peak_memory_bytes INTEGER,
    log_tail TEXT,
    due_at INTEGER NOT NULL -- when it is told even without the mirror's word or the details
) STRICT;
CREATE INDEX job_event_by_label ON job_event (label, kind);
CREATE INDEX job_event_by_array ON job_event (array_id) WHERE array_id IS NOT NULL;
CREATE INDEX job_event_by_age ON job_event (due_at);
CREATE INDEX job_event_with_log ON job_event (due_at) WHERE log_tail IS NOT NULL;

-- An event that a destination ("mailto:a@example.org", "slack:U012ABCDEF") is to hear of.
CREATE TABLE notice (
    id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES job_event ON DELETE CASCADE,
    destination TEXT NOT NULL,
    note TEXT NOT NULL,
    message_id INTEGER REFERENCES message ON DELETE CASCADE, -- NULL until it is in a message
    UNIQUE (event_id, destination)
) STRICT;
CREATE INDEX notice_by_message ON notice (message_id);

-- The same for the start or the end of a whole array.
CREATE TABLE digest (
    id INTEGER PRIMARY KEY,
    array_id INTEGER NOT NULL REFERENCES job_array ON DELETE CASCADE,
    kind TEXT NOT NULL, -- start, end
    destination TEXT NOT NULL,
    note TEXT NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 1,
    trouble_at INTEGER, -- when a task first failed, was requeued or neared its limit
    told_count INTEGER NOT NULL DEFAULT 0,
    told_at INTEGER NOT NULL DEFAULT 0,
    message_id INTEGER REFERENCES message ON DELETE SET NULL, -- the latest
    UNIQUE (array_id, kind, destination)
) STRICT;
CREATE INDEX digest_open ON digest (id) WHERE is_open;
CREATE INDEX digest_by_message ON digest (message_id);

-- Others whom a user's scripts have addressed lately.
CREATE TABLE addressee (
    username TEXT NOT NULL,
    destination TEXT NOT NULL,
    alias TEXT, -- the username by which it was addressed; NULL if it was spelt out
    used_at INTEGER NOT NULL,
    PRIMARY KEY (username, destination)
) STRICT;

-- An address that has had job mail. The token can do nothing but turn that mail off and on.
CREATE TABLE subscription (
    address TEXT PRIMARY KEY COLLATE NOCASE,
    token TEXT NOT NULL UNIQUE,
    is_stopped INTEGER NOT NULL DEFAULT 0
) STRICT;

ALTER TABLE message ADD COLUMN channel TEXT NOT NULL DEFAULT 'email'; -- or slack, whose body is JSON; or none
ALTER TABLE message ADD COLUMN kind TEXT NOT NULL DEFAULT 'account'; -- or job, summary, array_summary, test
ALTER TABLE message ADD COLUMN html TEXT NOT NULL DEFAULT ''; -- emptied with the body
ALTER TABLE message ADD COLUMN unsubscribe_url TEXT;
ALTER TABLE message ADD COLUMN reader_id INTEGER REFERENCES person; -- whose address it went to, if that is known
ALTER TABLE message ADD COLUMN job_user TEXT; -- whose jobs it tells of
ALTER TABLE message ADD COLUMN alias TEXT; -- what job_user is shown in place of a recipient that they did not spell out
ALTER TABLE message ADD COLUMN refusal TEXT; -- why it will not be sent
ALTER TABLE message ADD COLUMN held_until INTEGER; -- Slack's Retry-After
CREATE INDEX message_by_reader ON message (reader_id);
CREATE INDEX message_by_job_user ON message (job_user, recipient, created_at);
CREATE INDEX message_unsent ON message (recipient) WHERE sent_at IS NULL;
CREATE INDEX message_by_age ON message (created_at);

DROP INDEX submission_unannounced;
