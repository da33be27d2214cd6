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
