-- Old job events must not be told again.
UPDATE mirror_cursor SET began_at = now();
