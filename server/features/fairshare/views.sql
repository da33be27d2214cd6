-- The account argument('group'), and those above it.
CREATE TEMP VIEW account_above AS
WITH RECURSIVE above (name) AS (
    SELECT argument('group') UNION SELECT parent FROM mirror.share JOIN above ON account = name WHERE username = ''
)
SELECT name FROM above;

-- A group's pool is the account whose shares it uses. docs/fair-share.md describes the columns.
CREATE TEMP VIEW group_standing AS
SELECT name, team.id IN my_team AS is_mine, actor_is_admin() OR team.id IN my_team AS can_open, own.parent,
    nullif(own.pool, name) AS shares_of, iif(own.shares >= 0, own.shares, NULL) AS shares, own.normalized_shares,
    own.raw_usage, own.normalized_usage, own.effective_usage, own.factor,
    iif(own.level < 1e300, own.level, NULL) AS level, own.cluster_share, pool.used,
    CASE
        WHEN own.cluster_share ISNULL THEN 'unknown'
        WHEN (SELECT settings_json ->> 'algorithm' FROM mirror.share_reading) = 'off' THEN 'off'
        WHEN pool.used > own.cluster_share THEN 'over'
        WHEN pool.used > 0 THEN 'under'
        ELSE 'unused'
    END AS standing,
    iif(own.best_factor NOTNULL, rank() OVER (ORDER BY own.best_factor DESC), NULL) AS rank,
    count(own.best_factor) OVER () AS ranked_groups
FROM team
LEFT JOIN mirror.share AS own ON own.account = name AND own.username = ''
LEFT JOIN (
    SELECT account, iif(parent = '', 1.0, coalesce(normalized_usage, 0.0)) AS used FROM mirror.share WHERE username = ''
) AS pool ON pool.account = own.pool;
