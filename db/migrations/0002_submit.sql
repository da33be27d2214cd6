-- How to know a submission's job if Slurm's answer is lost: by the mark in its `extra` field, or where there can be
-- none, as a job of that name and account with a higher id than any that the mirror had before.
ALTER TABLE submission ADD COLUMN mark TEXT;
ALTER TABLE submission ADD COLUMN job_name TEXT;
ALTER TABLE submission ADD COLUMN job_account TEXT;
ALTER TABLE submission ADD COLUMN after_job_id INTEGER;
CREATE INDEX submission_unknown ON submission (created_at) WHERE state = 'unknown';

-- Shell lines that go before the first command of each of a person's scripts.
CREATE TABLE job_setup (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    lines TEXT NOT NULL
) STRICT;

CREATE TABLE job_template (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL, -- personal, group, site
    person_id INTEGER NOT NULL REFERENCES person, -- who made it
    team_id INTEGER REFERENCES team ON DELETE CASCADE,
    name TEXT NOT NULL COLLATE NOCASE,
    script TEXT NOT NULL,
    saved_at INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX job_template_by_name
    ON job_template (scope, CASE scope WHEN 'personal' THEN person_id WHEN 'group' THEN team_id ELSE 0 END, name);
