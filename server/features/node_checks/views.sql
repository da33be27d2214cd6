-- The results that a node's bandwidth is compared with.
CREATE TEMP VIEW measured_result AS
SELECT id, test, kind, peak_gbps FROM node_result INDEXED BY node_result_latest WHERE is_latest AND peak_gbps IS NOT NULL;

CREATE TEMP VIEW check_summary AS
SELECT node_check.id, node_check.state, problem, nodes_json, tests_json, CAST(job_id AS TEXT) AS job_id,
    runner.username AS user, admin.username AS started_by, node_check.created_at, ended_at,
    (
        SELECT json_group_array(iif(node = '', 'all', node)) FROM (
            SELECT DISTINCT node FROM node_result
            WHERE check_id = node_check.id AND node_result.state IN ('slow', 'failed') ORDER BY length(node), node
        )
    ) AS flagged_json,
    (SELECT count(*) FROM node_result WHERE check_id = node_check.id AND node_result.state = 'skipped') AS skipped
FROM node_check JOIN person runner ON runner.id = runner_id JOIN person admin ON admin.id = person_id;

-- A result with the time of its check, and its test's place in the order in which tests run.
CREATE TEMP VIEW checked_result AS
SELECT node_result.*, ended_at AS checked_at, instr('gpus rdma nccl_node nccl_pair nccl_all', test) AS place
FROM node_result JOIN node_check ON node_check.id = check_id;
