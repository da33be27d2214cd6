-- The tasks that are still to be done. `error` is why the last try failed.
CREATE TEMP VIEW task_progress AS
SELECT id, kind, subject_id, state, attempts, error, queued_at, run_at, is_low_priority FROM task;
