-- The jobs that are due to run past argument('from') on one of argument('nodes'), a list with commas or ALL.
CREATE TEMP VIEW overrunning_job AS
SELECT * FROM holding_job WHERE coalesce(ends_by_at, 1 << 62) > argument('from') AND (
    argument('nodes') = 'ALL' OR EXISTS (
        SELECT 1 FROM json_each('["' || replace(argument('nodes'), ',', '","') || '"]') WHERE has_host(holding_job.nodes, value)
    )
);

-- The pending jobs that could not end by then, in a partition that has one of those nodes.
CREATE TEMP VIEW postponed_job AS
WITH touched (name) AS MATERIALIZED (
    SELECT DISTINCT value FROM mirror.node, json_each(node_json, '$.partitions')
    WHERE argument('nodes') = 'ALL' OR has_host(argument('nodes'), node.name)
)
SELECT * FROM mirror.job INDEXED BY job_waiting
WHERE state = 'PENDING' AND NOT is_lost AND now() + coalesce(limit_seconds, 1 << 40) > argument('from')
    AND EXISTS (SELECT 1 FROM touched WHERE instr(',' || partition || ',', ',' || touched.name || ','));

-- Ours that Slurm still has.
CREATE TEMP VIEW live_reservation AS
SELECT own.id, own.name, team_id, reason, nodes, node_count, has_all_nodes, starts_at, own.ends_at,
    actor_is_admin() OR coalesce(team_id IN led_team, false) AS can_end
FROM own_reservation AS own CROSS JOIN mirror.reservation AS made ON made.name = own.name AND made.ends_at = own.ends_at
WHERE own.ends_at > now();
