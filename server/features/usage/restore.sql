-- A warning may have been answered since, and a statement sent.
DELETE FROM idle_warning WHERE state = 'warned';
UPDATE statement_month SET is_sent = 1 WHERE begins_at < unixepoch(now(), 'unixepoch', 'start of month');
