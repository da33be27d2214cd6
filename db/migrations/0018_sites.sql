-- A group whose Slurm account has no Unix group has the gid 0. NULL is left to those that are still being made.
UPDATE team SET gid = 0
WHERE gid IS NULL
    AND EXISTS (SELECT 1 FROM member JOIN imported_person USING (person_id) WHERE team_id = team.id)
    AND NOT EXISTS (SELECT 1 FROM task WHERE kind = 'sync_group' AND subject_id = team.id)
    AND NOT EXISTS (SELECT 1 FROM request WHERE team_id = team.id AND details ->> 'is_new_group');
ALTER TABLE team ADD COLUMN unix_group TEXT; -- its name, if that is not the account's

-- An admin whom root has imported: they are the directory's user of that name, and have no account through the portal.
ALTER TABLE person ADD COLUMN is_directory_admin INTEGER NOT NULL DEFAULT 0;
CREATE INDEX person_by_any_case ON person (username COLLATE NOCASE);

ALTER TABLE sso_identity ADD COLUMN has_auth_time INTEGER NOT NULL DEFAULT 1; -- in its latest ID token

-- A volume's `kind` is home, folder, or the name that agent.conf gives it.
ALTER TABLE volume ADD COLUMN holds TEXT NOT NULL DEFAULT 'homes'; -- homes, folders, scratch, projects
UPDATE volume SET holds = 'folders' WHERE kind = 'folder';
ALTER TABLE volume ADD COLUMN sharing TEXT NOT NULL DEFAULT 'acl'; -- what a new folder there would have
ALTER TABLE space ADD COLUMN other_volume TEXT; -- NULL: the volume of its kind
-- How a folder admits its members: by acl, by an own_group in the directory, or by its group's Unix group (team_group).
ALTER TABLE space ADD COLUMN sharing TEXT NOT NULL DEFAULT 'acl';

-- Directories on scratch and project volumes, which the portal only shows.
CREATE TABLE site_space (
    volume TEXT NOT NULL,
    name TEXT NOT NULL, -- of a user or a group
    path TEXT NOT NULL,
    used_bytes INTEGER, -- NULL: not counted
    limit_bytes INTEGER,
    PRIMARY KEY (volume, name)
) STRICT;

ALTER TABLE model ADD COLUMN unix_group TEXT; -- that its readers are in; NULL: they are in an ACL
