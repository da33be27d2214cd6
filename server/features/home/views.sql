CREATE TEMP VIEW unhealthy_node AS
SELECT name, node_json ->> 'state' AS state, node_json ->> 'reason' AS reason FROM mirror.node
WHERE node_json ->> 'state' IN ('DOWN', 'DRAINING', 'DRAINED', 'FAIL', 'NOT_RESPONDING', 'UNKNOWN')
ORDER BY rowid;
