-- The one rule for who sees a job, and who may cancel it.
CREATE TEMP VIEW visible_job AS
SELECT *, username IS (SELECT username FROM my_cluster_name) AS is_mine,
    iif(actor_is_admin() OR username IS (SELECT username FROM my_cluster_name), true, account IN led_account) AS may_cancel
FROM mirror.job
WHERE actor_is_admin() OR username IS (SELECT username FROM my_cluster_name) OR +account IN my_account;

-- The fields of struct job. The indexes job_by_user and job_by_account have all that they need.
CREATE TEMP VIEW job_summary AS
SELECT id AS row_id, position, label, name, username AS user, account, partition, state, reason, base_id, part, is_array, array_row,
    is_replaced, is_over, coalesce(exit_code, -1) AS exit_code, coalesce(signal, -1) AS signal, node_count, cpus, gpus,
    shards, limit_seconds, submitted_at,
    coalesce(max(iif(is_over, ended_at, coalesce(paused_at, now())) - started_at - suspended_seconds, 0), -1) AS run_seconds
FROM visible_job;

-- The same, of the runs that pass a list's filters other than those of state and position. Those that are seldom set are tested as one.
CREATE TEMP VIEW matching_job AS
SELECT id AS row_id, position, label, name, username AS user, account, partition, state, reason, base_id, part, is_array, array_row,
    is_replaced, is_over, coalesce(exit_code, -1) AS exit_code, coalesce(signal, -1) AS signal, node_count, cpus, gpus,
    shards, limit_seconds, submitted_at,
    coalesce(max(iif(is_over, ended_at, coalesce(paused_at, now())) - started_at - suspended_seconds, 0), -1) AS run_seconds
FROM visible_job job
WHERE NOT argument('is_narrow') OR (
    argument('user') IN ('', username) AND argument('group') IN ('', account)
    AND (argument('partition') = '' OR instr(',' || partition || ',', ',' || argument('partition') || ','))
    AND (
        argument('search') = '' OR has_text(name, argument('search')) OR argument('search') IN (label, CAST(base_id AS TEXT))
        OR name IN (SELECT value FROM json_each(argument('names')))
    )
    AND (argument('node') = '' OR has_host(nodes, argument('node')) OR (NOT argument('array_row') AND EXISTS (
        SELECT 1 FROM mirror.job run INDEXED BY job_companion
        WHERE (run.is_replaced OR run.is_array OR run.part >= 0) AND run.base_id = job.base_id AND run.username = job.username
            AND run.submitted_at BETWEEN job.submitted_at - 2592000 AND job.submitted_at + 2592000 AND has_host(run.nodes, argument('node'))
    )))
);

-- The items of a list. argument('states') is '', or has a comma at each end. An array is in the state of any of its tasks.
CREATE TEMP VIEW listed_job AS
SELECT * FROM matching_job
WHERE (NOT is_array OR array_row = row_id) AND part <= 0 AND iif(
    is_array,
    argument('states') = '' OR EXISTS (
        SELECT 1 FROM mirror.job task
        WHERE task.array_row = matching_job.row_id AND NOT task.is_replaced AND instr(argument('states'), ',' || task.state || ',')
    ),
    (argument('states') = '' OR (instr(argument('states'), state) AND instr(argument('states'), ',' || state || ','))) AND NOT is_replaced
);

CREATE TEMP VIEW listed_task AS
SELECT * FROM matching_job
WHERE array_row = argument('array_row') AND NOT is_replaced AND (argument('states') = '' OR instr(argument('states'), ',' || state || ','));

-- The states in which a job ended badly.
CREATE TEMP VIEW failure_state AS
VALUES ('FAILED'), ('TIMEOUT'), ('OUT_OF_MEMORY'), ('NODE_FAIL'), ('BOOT_FAIL'), ('PREEMPTED'), ('DEADLINE');

-- As in sinfo: those that are neither hidden nor closed to the actor. Whoever is in AllowGroups sees a hidden one.
CREATE TEMP VIEW visible_partition AS
SELECT name FROM mirror.partition
WHERE actor_is_admin() OR actor_id() = 0 OR iif(
    json_array_length(partition_json, '$.allowed_groups'),
    (SELECT username FROM person WHERE id = actor_id()) IN (SELECT value FROM json_each(partition_json, '$.allowed_users'))
    OR EXISTS (
        SELECT 1 FROM team WHERE id IN my_team AND gid
        AND coalesce(unix_group, team.name) IN (SELECT value FROM json_each(partition_json, '$.allowed_groups'))
    ),
    partition_json ->> 'is_hidden' IS NOT TRUE
);

-- Those, and any that the actor has named, in a list with commas.
CREATE TEMP VIEW seen_partition AS
SELECT name FROM mirror.partition WHERE name IN visible_partition OR instr(',' || argument('named') || ',', ',' || name || ',');

CREATE TEMP VIEW seen_node AS
SELECT rowid AS position, name, node_json FROM mirror.node
WHERE actor_is_admin() OR NOT json_array_length(node_json, '$.partitions')
OR EXISTS (SELECT 1 FROM json_each(node_json, '$.partitions') WHERE value IN seen_partition);

-- The actor's associations, and the accounts that they are in with all above them.
CREATE TEMP VIEW my_association AS SELECT * FROM mirror.association WHERE username IN my_cluster_name;
CREATE TEMP VIEW my_account_line AS
WITH RECURSIVE line (account, above) AS (
    SELECT account, account FROM my_association
    UNION SELECT line.account, parent FROM line JOIN mirror.association ON username = '' AND association.account = above
    WHERE parent <> ''
)
SELECT * FROM line;

-- Each partition and QOS in which Slurm would take a job of the actor. A hidden partition is among them only if they
-- can see it, or have an association for it.
CREATE TEMP VIEW my_choice AS
SELECT partition.rowid AS position, name AS partition, qos.value AS qos
FROM my_association mine JOIN mirror.partition ON mine.partition = name OR (mine.partition = '' AND name IN visible_partition)
JOIN json_each(qos_json) AS qos
WHERE partition_json ->> 'state' NOT IN ('INACTIVE', 'DRAIN') AND iif(
    json_array_length(partition_json, '$.allowed_accounts'),
    EXISTS (
        SELECT 1 FROM my_account_line line WHERE line.account = mine.account
        AND above IN (SELECT value FROM json_each(partition_json, '$.allowed_accounts'))
    ),
    NOT EXISTS (
        SELECT 1 FROM my_account_line line WHERE line.account = mine.account
        AND above IN (SELECT value FROM json_each(partition_json, '$.denied_accounts'))
    )
) AND iif(
    json_array_length(partition_json, '$.allowed_qos'),
    qos.value IN (SELECT value FROM json_each(partition_json, '$.allowed_qos')),
    qos.value NOT IN (SELECT value FROM json_each(partition_json, '$.denied_qos'))
);

-- The runs that hold nodes now.
CREATE TEMP VIEW holding_job AS
SELECT * FROM mirror.job INDEXED BY job_accruing WHERE NOT is_over AND started_at IS NOT NULL AND NOT is_lost AND state <> 'PENDING';
