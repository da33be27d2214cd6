UPDATE app SET is_shared = 0 WHERE is_shared AND label NOT IN (SELECT label FROM old.app WHERE is_shared);
