-- A person's Slack member id, once it is proved to be theirs.
CREATE TABLE slack_link (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    member_id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL
) STRICT;

-- The one channel that a group's jobs may address.
CREATE TABLE slack_channel (
    team_id INTEGER PRIMARY KEY REFERENCES team ON DELETE CASCADE,
    channel_id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL
) STRICT;

-- A code that was sent to a member or a channel, and that the person must type back.
CREATE TABLE slack_proof (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    team_id INTEGER REFERENCES team ON DELETE CASCADE, -- set when the target is to be that group's channel
    target TEXT NOT NULL,
    code_hash TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- A request's message in the admins' channel.
CREATE TABLE slack_post (
    request_id INTEGER PRIMARY KEY REFERENCES request,
    state TEXT NOT NULL, -- the request's, when its task was last queued
    channel_id TEXT,
    ts TEXT -- Slack's id of the message, once posted
) STRICT;
CREATE INDEX slack_post_open ON slack_post (request_id) WHERE state IN ('pending', 'approved', 'failed');
