-- With these columns, a page of one person's finished jobs reads two blocks of the index, and none of the table.
DROP INDEX job_by_user;
CREATE INDEX job_by_user ON job (
    username, position, is_array, array_row, is_replaced, account, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at
) WHERE NOT is_array OR array_row = id;

-- When each user last submitted a job. It outlasts the pruning of old jobs.
CREATE TABLE last_job (username TEXT PRIMARY KEY, submitted_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO last_job SELECT username, max(submitted_at) FROM job GROUP BY username;
CREATE TRIGGER job_submitted AFTER INSERT ON job BEGIN
    INSERT INTO last_job VALUES (new.username, new.submitted_at)
    ON CONFLICT DO UPDATE SET submitted_at = excluded.submitted_at WHERE submitted_at < excluded.submitted_at;
END;
