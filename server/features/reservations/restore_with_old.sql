-- Slurm keeps those that were made since, and they can still be ended early.
DELETE FROM main.own_reservation;
INSERT INTO main.own_reservation
SELECT id, name, (SELECT id FROM main.team WHERE name = (SELECT name FROM old.team WHERE id = team_id)), reason, ends_at
FROM old.own_reservation
WHERE team_id IS NULL OR (SELECT name FROM old.team WHERE id = team_id) IN (SELECT name FROM main.team);
