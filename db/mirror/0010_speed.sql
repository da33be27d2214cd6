-- Of all that was last stored, so that a read which brings nothing new writes nothing that anyone sees.
ALTER TABLE job ADD COLUMN digest INTEGER;
CREATE TABLE stored (name TEXT PRIMARY KEY, digest INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- With these columns, a list of a person's or a group's finished jobs reads one stretch of an index, and none of the table.
DROP INDEX job_by_user;
CREATE INDEX job_by_user ON job (
    username, position, account, is_array, array_row, is_replaced, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at, part, suspended_seconds, shards, is_over,
    paused_at, partition, nodes
) WHERE NOT is_array OR array_row = id;
DROP INDEX job_by_account;
CREATE INDEX job_by_account ON job (
    account, position, username, is_array, array_row, is_replaced, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at, part, suspended_seconds, shards, is_over,
    paused_at, partition, nodes
) WHERE NOT is_array OR array_row = id;

CREATE INDEX job_by_state ON job (state, position) WHERE NOT is_array;
CREATE INDEX job_arrays ON job (position) WHERE array_row = id;
CREATE INDEX job_live_tasks ON job (state, array_row) WHERE NOT is_over AND is_array;
-- All but the jobs that wait for their first run, which may be the newest ten thousand.
CREATE INDEX job_begun ON job (position) WHERE state <> 'PENDING' OR restarts OR is_array OR part >= 0;
CREATE INDEX job_live_by_user ON job (username, state, is_array, position) WHERE NOT is_over;
CREATE INDEX job_live_by_account ON job (account, state, is_array, position, username, gpus, task_count, is_lost) WHERE NOT is_over;
-- The runs that another row may stand for in a list.
CREATE INDEX job_companion ON job (base_id, submitted_at) WHERE is_replaced OR is_array OR part >= 0;

-- The accounts in which each user has had jobs.
CREATE TABLE job_owner (username TEXT, account TEXT, PRIMARY KEY (username, account)) STRICT, WITHOUT ROWID;

-- Finds jobs by a part of their names, in the order of lists: a row's id is its job's position.
-- Each run of three letters gives three words, for everyone, the user and the account, so that nobody's search reads
-- the matches of others. A name that is not ASCII, or is very long, has the one run "any". See the mirror's job_search.c.
CREATE VIRTUAL TABLE job_name USING fts5 (words, content = '', detail = none, columnsize = 0, tokenize = ascii);
CREATE VIEW job_naming (command, position, name, username, account) AS SELECT NULL, NULL, NULL, NULL, NULL WHERE false;
CREATE TRIGGER job_named INSTEAD OF INSERT ON job_naming BEGIN
    INSERT INTO job_owner VALUES (new.username, new.account) ON CONFLICT DO NOTHING;
    INSERT INTO job_name (job_name, rowid, words)
    SELECT new.command, new.position, group_concat('x' || run || ' u' || hex(new.username) || 'x' || run || ' a' || hex(new.account) || 'x' || run, ' ')
    FROM (
        SELECT 'any' AS run WHERE length(new.name) > 200 OR length(new.name) <> length(CAST(new.name AS BLOB))
        UNION ALL SELECT hex(lower(substr(new.name, n + 1, 3))) FROM number
        WHERE n < length(new.name) - 2 AND length(new.name) <= 200 AND length(new.name) = length(CAST(new.name AS BLOB))
    );
END;
INSERT INTO job_naming SELECT NULL, position, name, username, account FROM job WHERE NOT is_array OR array_row = id ORDER BY position;

CREATE TRIGGER job_name_added AFTER INSERT ON job WHEN NOT new.is_array OR new.array_row = new.id BEGIN
    INSERT INTO job_naming VALUES (NULL, new.position, new.name, new.username, new.account);
END;
CREATE TRIGGER job_name_changed AFTER UPDATE OF name, username, account, is_array, array_row ON job
WHEN (old.name, old.username, old.account, old.is_array, old.array_row) IS NOT (new.name, new.username, new.account, new.is_array, new.array_row) BEGIN
    INSERT INTO job_naming SELECT 'delete', old.position, old.name, old.username, old.account WHERE NOT old.is_array OR old.array_row = old.id;
    INSERT INTO job_naming SELECT NULL, new.position, new.name, new.username, new.account WHERE NOT new.is_array OR new.array_row = new.id;
END;
CREATE TRIGGER job_name_removed AFTER DELETE ON job WHEN NOT old.is_array OR old.array_row = old.id BEGIN
    INSERT INTO job_naming VALUES ('delete', old.position, old.name, old.username, old.account);
END;
