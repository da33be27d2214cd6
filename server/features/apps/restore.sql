DELETE FROM app_pass;
-- It may have been stopped since the backup.
UPDATE service SET launch = NULL, keep_until = NULL, is_asleep = 0,
    problem = 'The portal was restored from a backup, so it is not started again until you start it.'
WHERE launch IS NOT NULL;
