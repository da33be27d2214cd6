-- A boost goes on only if both know it.
UPDATE boost
SET is_over = 1, ends_at = min(ends_at, now())
WHERE NOT is_over AND NOT EXISTS (SELECT 1 FROM fact_boost WHERE team = (SELECT name FROM team AS named WHERE named.id =
    team_id) AND written >= base * factor)
RETURNING 'The boost of ' || (SELECT name FROM team AS named WHERE named.id = team_id) || ' stays ended.';

SELECT 'The shares of ' || name || ' were raised after the backup, and go back.'
FROM fact_boost JOIN team ON name = fact_boost.team
WHERE written > base * (SELECT coalesce(max(factor), 1) FROM boost WHERE team_id = team.id AND NOT is_over);

DELETE FROM raised_shares;

INSERT INTO raised_shares SELECT id, base, written, NULL FROM fact_boost JOIN team ON name = fact_boost.team;

DELETE FROM allowance_change;

DELETE FROM allowance_set;
