UPDATE app SET is_shared = 0 WHERE is_shared AND ended_at IS NULL;
