-- The run of argument('job') that began at argument('started'), while it lasts.
CREATE TEMP VIEW extended_job AS
SELECT * FROM mirror.job WHERE label = argument('job') AND started_at = argument('started') AND NOT is_over AND NOT is_lost;

CREATE TEMP VIEW extended_node AS
SELECT node.name, node_json FROM extended_job JOIN mirror.node ON has_host(nodes, node.name);

-- The jobs that wait for resources in a partition that has one of its nodes.
CREATE TEMP VIEW delayed_job AS
WITH shared (name) AS MATERIALIZED (SELECT DISTINCT value FROM extended_node, json_each(node_json, '$.partitions'))
SELECT * FROM mirror.job INDEXED BY job_waiting
WHERE state = 'PENDING' AND NOT is_lost AND reason IN ('Resources', 'Priority', 'None')
    AND EXISTS (SELECT 1 FROM shared WHERE instr(',' || partition || ',', ',' || shared.name || ','));

-- What a limit of argument('limit_seconds') would mean.
CREATE TEMP VIEW extension_effect AS
SELECT ends_at, gpus, (SELECT coalesce(sum(task_count), 0) FROM delayed_job) AS waiting_jobs,
    coalesce((
        SELECT argument('limit_seconds') > nullif(partition_json ->> 'max_seconds', 0) FROM mirror.partition
        WHERE partition.name = job.partition
    ), false) AS is_past_partition,
    (
        SELECT json_group_array(name) FROM mirror.reservation AS coming
        WHERE coming.starts_at < job.ends_at AND coming.ends_at > now()
            AND (coming.starts_at > job.started_at OR coming.ends_at < job.ends_at)
            AND EXISTS (SELECT 1 FROM extended_node WHERE has_host(coming.nodes, extended_node.name))
    ) AS reservations_json
FROM (SELECT *, started_at + suspended_seconds + argument('limit_seconds') AS ends_at FROM extended_job) AS job;
