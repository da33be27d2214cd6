ALTER TABLE task ADD COLUMN is_low_priority INTEGER NOT NULL DEFAULT 0;
DROP INDEX task_due;
CREATE INDEX task_due ON task (lane, is_low_priority, run_at) WHERE state = 'pending';
