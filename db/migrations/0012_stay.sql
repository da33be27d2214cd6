-- member.role may now also be deputy.

-- An offer to join a group, made to an address.
CREATE TABLE invitation (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    email TEXT NOT NULL COLLATE NOCASE,
    inviter_id INTEGER NOT NULL REFERENCES person,
    expires_at INTEGER NOT NULL,
    UNIQUE (email, team_id)
) STRICT;

-- Someone who has joined or left a group. It outlasts their row in `member`, so that a task can name the pair.
CREATE TABLE member_change (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    team_id INTEGER NOT NULL REFERENCES team ON DELETE CASCADE,
    person_id INTEGER NOT NULL REFERENCES person,
    UNIQUE (person_id, team_id)
) STRICT;

CREATE INDEX request_by_team ON request (team_id, state);

-- The end date of an account or of a group. Without a row there is none.
CREATE TABLE term (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER UNIQUE REFERENCES person,
    team_id INTEGER UNIQUE REFERENCES team ON DELETE CASCADE,
    ends_at INTEGER NOT NULL,
    reminded_days INTEGER NOT NULL, -- how long before the end the latest reminder was due
    is_over INTEGER NOT NULL DEFAULT 0,
    CHECK ((person_id IS NULL) <> (team_id IS NULL))
) STRICT;
CREATE INDEX term_by_end ON term (ends_at) WHERE NOT is_over;

-- Why an account is suspended or closed.
CREATE TABLE suspension (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    actor_id INTEGER REFERENCES person, -- NULL: its end date came, and a new one resumes it
    reason TEXT NOT NULL,
    cancels TEXT, -- running, all: the jobs that are still to be cancelled
    created_at INTEGER NOT NULL
) STRICT;

-- When someone last used the portal. Sign-ins and tokens know that only until they are deleted.
CREATE TABLE activity (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    seen_at INTEGER NOT NULL
) STRICT;
INSERT INTO activity SELECT person_id, max(seen_at) FROM (
    SELECT person_id, seen_at FROM session UNION ALL SELECT person_id, used_at FROM token WHERE used_at
) GROUP BY person_id;
CREATE TRIGGER session_began AFTER INSERT ON session BEGIN
    INSERT INTO activity VALUES (new.person_id, new.seen_at) ON CONFLICT DO UPDATE SET seen_at = excluded.seen_at;
END;
CREATE TRIGGER session_was_used AFTER UPDATE OF seen_at ON session BEGIN
    INSERT INTO activity VALUES (new.person_id, new.seen_at) ON CONFLICT DO UPDATE SET seen_at = excluded.seen_at;
END;
CREATE TRIGGER token_was_used AFTER UPDATE OF used_at ON token WHEN new.used_at BEGIN
    INSERT INTO activity VALUES (new.person_id, new.used_at) ON CONFLICT DO UPDATE SET seen_at = excluded.seen_at;
END;

-- An admin's email to everyone, or to a group.
CREATE TABLE mailing (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    author_id INTEGER NOT NULL REFERENCES person,
    team_id INTEGER REFERENCES team ON DELETE CASCADE, -- NULL: everyone
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    last_person_id INTEGER NOT NULL DEFAULT 0, -- it has been queued for the people up to this one
    recipient_count INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
) STRICT;
