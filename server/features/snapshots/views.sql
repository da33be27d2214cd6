-- The actor's jobs whose working directory is in one of the snapshots in argument('names'). A snapshot is known by its
-- last part, TIME-RANDOM, since a link above it may give the directory another path.
CREATE TEMP VIEW snapshot_job AS
WITH wanted (snapshot) AS MATERIALIZED (SELECT value FROM json_each(argument('names'))),
run AS MATERIALIZED (
    SELECT base_id, folder, submitted_at, false AS is_live FROM mirror.job
    WHERE username IN my_cluster_name AND (NOT is_array OR array_row = id) AND folder GLOB '*/2???????-??????-????*'
    UNION
    SELECT base_id, folder, submitted_at, true FROM mirror.job INDEXED BY job_live
    WHERE NOT is_over AND username IN my_cluster_name AND folder GLOB '*/2???????-??????-????*'
)
SELECT snapshot, CAST(base_id AS TEXT) AS id, is_live, submitted_at AS submitted
FROM run JOIN wanted ON instr(folder || '/', '/' || snapshot || '/');
