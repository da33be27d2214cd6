-- With these columns, a page of one person's finished jobs reads two blocks of the index, and none of the table.
DROP INDEX job_by_user;
CREATE INDEX job_by_user ON job (
    username, position, is_array, array_row, is_replaced, account, state, label, base_id, name, reason, exit_code, signal,
    node_count, cpus, gpus, limit_seconds, submitted_at, started_at, ended_at
) WHERE NOT is_array OR array_row = id;
