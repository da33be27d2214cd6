-- The accounts that a page covers, or '*' for the whole cluster.
CREATE TEMP VIEW chosen_scope AS SELECT value FROM json_each(argument('scopes'));

-- What was used in the period from argument('from') up to argument('to'), with the columns of usage_day. Whole days come
-- from the mirror's sums. Running jobs, and a day that the period cuts, come from the rows of jobs.
CREATE TEMP VIEW used AS
WITH slice AS (
    SELECT account, day, iif(argument('is_cluster'), account, username) AS part, partition, gpu_type, gpus, cpus,
        max(min(ends_at, argument('to')) - max(begins_at, argument('from')), 0) AS seconds, wait_seconds AS wait,
        is_start AND started_at >= argument('from') AND started_at < argument('to') AS starts
    FROM mirror.job_day
    WHERE id IN (
        SELECT id FROM mirror.job INDEXED BY job_accruing
        WHERE NOT is_over AND started_at IS NOT NULL AND NOT is_lost AND (argument('is_cluster') OR account IN chosen_scope)
        UNION ALL
        SELECT id FROM mirror.job INDEXED BY job_ended
        WHERE argument('from') % 86400 AND is_over AND started_at IS NOT NULL AND started_at < (argument('from') + 86399) / 86400 * 86400
        AND ended_at BETWEEN argument('from') AND (argument('from') + 86399) / 86400 * 86400 + (SELECT longest_run_seconds FROM mirror.usage_state)
        UNION ALL
        SELECT id FROM mirror.job INDEXED BY job_ended
        WHERE argument('to') % 86400 AND is_over AND started_at IS NOT NULL AND started_at < argument('to')
        AND ended_at BETWEEN argument('to') / 86400 * 86400 AND argument('to') + (SELECT longest_run_seconds FROM mirror.usage_state)
    )
    AND (argument('is_cluster') OR +account IN chosen_scope)
    AND (NOT is_over OR day < (argument('from') + 86399) / 86400 OR day >= argument('to') / 86400)
)
SELECT iif(argument('is_cluster'), part, scope) AS account, day, part, partition, gpu_type, gpu_seconds, cpu_seconds,
    starts, wait_seconds, within_minute, within_10_minutes, within_hour, within_6_hours, within_day
FROM mirror.usage_day
WHERE scope IN chosen_scope AND day >= (argument('from') + 86399) / 86400 AND day < argument('to') / 86400
AND (gpu_seconds OR cpu_seconds OR starts)
UNION ALL
SELECT account, day, part, partition, gpu_type, gpus * seconds, cpus * seconds, starts, starts * wait, starts * (wait < 60),
    starts * (wait < 600), starts * (wait < 3600), starts * (wait < 21600), starts * (wait < 86400)
FROM slice WHERE seconds OR starts;

-- One row, so that its parts add up even while jobs run. hours.h describes it.
CREATE TEMP VIEW usage_summary AS
WITH period AS MATERIALIZED (SELECT * FROM used),
summed AS MATERIALIZED (
    SELECT facet, label, round(gpu / 3600, 6) AS gpu_hours, round(cpu / 3600, 6) AS cpu_hours,
        coalesce(starts, 0) AS jobs_started, wait / nullif(starts, 0) AS mean_wait_seconds
    FROM (
        SELECT 'all' AS facet, '' AS label, total(gpu_seconds) AS gpu, total(cpu_seconds) AS cpu, sum(starts) AS starts,
            sum(wait_seconds) AS wait FROM period
        UNION ALL SELECT 'day', date(day * 86400, 'unixepoch'), total(gpu_seconds), total(cpu_seconds), sum(starts),
            sum(wait_seconds) FROM period GROUP BY day
        UNION ALL SELECT 'part', part, total(gpu_seconds), total(cpu_seconds), sum(starts), sum(wait_seconds)
        FROM period GROUP BY part
        UNION ALL SELECT 'partition', partition, total(gpu_seconds), total(cpu_seconds), sum(starts), sum(wait_seconds)
        FROM period GROUP BY partition
        UNION ALL SELECT 'gpu_type', nullif(gpu_type, ''), total(gpu_seconds), 0, 0, 0 FROM period GROUP BY gpu_type
    )
),
item AS NOT MATERIALIZED (
    SELECT *, json_object(
        iif(facet = 'day', 'date', 'name'), label, 'gpu_hours', gpu_hours, 'cpu_hours', cpu_hours,
        'jobs_started', jobs_started, 'mean_wait_seconds', mean_wait_seconds
    ) AS value FROM summed
)
SELECT gpu_hours, cpu_hours, jobs_started, mean_wait_seconds,
    (SELECT json_group_array(json(value)) FROM (SELECT value FROM item WHERE facet = 'day' ORDER BY label)) AS days_json,
    (SELECT json_group_array(json(value)) FROM (
        SELECT value FROM item WHERE facet = 'part' ORDER BY gpu_hours DESC, cpu_hours DESC, label
    )) AS parts_json,
    (SELECT json_group_array(json(value)) FROM (
        SELECT value FROM item WHERE facet = 'partition' ORDER BY gpu_hours DESC, cpu_hours DESC, label
    )) AS partitions_json,
    (SELECT json_group_array(json_object('name', label, 'gpu_hours', gpu_hours)) FROM (
        SELECT label, gpu_hours FROM summed WHERE facet = 'gpu_type' AND gpu_hours ORDER BY gpu_hours DESC
    )) AS gpu_types_json,
    (SELECT json_array(
        json_object('under_seconds', 60, 'jobs', coalesce(sum(within_minute), 0)),
        json_object('under_seconds', 600, 'jobs', coalesce(sum(within_10_minutes - within_minute), 0)),
        json_object('under_seconds', 3600, 'jobs', coalesce(sum(within_hour - within_10_minutes), 0)),
        json_object('under_seconds', 21600, 'jobs', coalesce(sum(within_6_hours - within_hour), 0)),
        json_object('under_seconds', 86400, 'jobs', coalesce(sum(within_day - within_6_hours), 0)),
        json_object('under_seconds', NULL, 'jobs', coalesce(sum(starts - within_day), 0))
    ) FROM period) AS waits_json
FROM summed WHERE facet = 'all';

-- What was used against what was held, by each part of the chosen scopes, or with argument('by_part') false by all.
CREATE TEMP VIEW efficiency_sum AS
SELECT iif(argument('by_part'), part, '') AS name, coalesce(sum(runs), 0) AS jobs,
    round(total(cpu_used) * 100.0 / nullif(total(cpu_held), 0), 1) AS cpu_percent,
    round(total(memory_used) * 100.0 / nullif(total(memory_held), 0), 1) AS memory_percent,
    round(total(time_used) * 100.0 / nullif(total(time_held), 0), 1) AS time_percent,
    round(total(gpu_used) * 100.0 / nullif(total(gpu_held), 0), 1) AS gpu_percent,
    round(total(gpu_peak_used) * 100.0 / nullif(total(gpu_peak_held), 0), 1) AS gpu_peak_percent,
    nullif(max(gpu_memory_bytes), 0) AS gpu_memory_bytes
FROM mirror.efficiency_day
WHERE scope IN chosen_scope AND day >= argument('from') / 86400 AND day < argument('to') / 86400
GROUP BY 1;

-- The same for each of the finished runs in the JSON list argument('ids'), in its order.
CREATE TEMP VIEW run_efficiency AS
SELECT label AS id, name, job.username AS user, job.account AS "group", gpus, state, job.ended_at, seconds AS run_seconds,
    round(cpu_used * 100.0 / nullif(cpu_held, 0), 1) AS cpu_percent,
    round(memory_used * 100.0 / nullif(memory_held, 0), 1) AS memory_percent,
    round(time_used * 100.0 / nullif(time_held, 0), 1) AS time_percent,
    round(gpu_used * 100.0 / nullif(gpu_held, 0), 1) AS gpu_percent,
    round(gpu_peak_used * 100.0 / nullif(gpu_peak_held, 0), 1) AS gpu_peak_percent, job.gpu_memory_bytes
FROM json_each(argument('ids')) AS listed CROSS JOIN mirror.job ON job.id = listed.value
CROSS JOIN mirror.job_efficiency AS measured ON measured.id = job.id
ORDER BY listed.key;

-- The runs of argument('user'), or with '' of anyone, that ended in the period. The last two columns are the seconds
-- of GPUs and of CPUs that a run held and is known not to have used.
CREATE TEMP VIEW run_in_period AS
SELECT id, account, ended_at,
    gpus * max(ended_at - started_at - suspended_seconds, 0) * (100 - coalesce(gpu_percent, gpu_peak_percent, 100)) AS gpu_waste,
    cpus * max(ended_at - started_at - suspended_seconds, 0) - cpu_used_ms / 1000 AS cpu_waste
FROM mirror.job
WHERE is_over AND started_at IS NOT NULL AND ended_at >= argument('from') AND ended_at < argument('to')
AND argument('user') IN ('', username);

-- Running jobs whose GPUs have a fresh reading.
CREATE TEMP VIEW gpu_use AS
SELECT job.id AS row_id, label, name, username, account, gpus, started_at, gpu_percent, gpu_memory_bytes,
    avg(percent) AS percent_now, count(*) FILTER (WHERE read_at - idle_since >= argument('idle_seconds')) AS idle_gpus,
    min(read_at - idle_since) FILTER (WHERE read_at - idle_since >= argument('idle_seconds')) AS idle_seconds
FROM mirror.gpu_reading CROSS JOIN mirror.job ON job.id = job_row
WHERE state = 'RUNNING' AND NOT is_lost AND read_at >= unixepoch() - argument('stale_seconds')
AND job_row BETWEEN argument('row_id') AND iif(argument('row_id'), argument('row_id'), 1 << 62)
GROUP BY job.id;

-- The same as pages show it. Idle GPUs are pointed out to those who can free them.
CREATE TEMP VIEW running_efficiency AS
SELECT label AS id, name, username AS user, account AS "group", gpus, max(now() - started_at, 0) AS run_seconds,
    round(gpu_percent, 1) AS gpu_percent, gpu_memory_bytes, round(percent_now, 1) AS gpu_percent_now,
    iif(may_cancel, idle_gpus, NULL) AS idle_gpus, iif(may_cancel, idle_seconds, NULL) AS idle_seconds
FROM (SELECT *, (SELECT may_cancel FROM visible_job WHERE visible_job.id = row_id) AS may_cancel FROM gpu_use);

-- Means of the samples of the whole cluster in the period, for each step of argument('step') seconds.
CREATE TEMP VIEW mean_load AS
SELECT (begins_at - argument('from')) / argument('step') AS n,
    round(total(gpus_used) * 100 / nullif(sum(gpus), 0), 1) AS gpu_percent,
    round(total(gpus_unavailable) * 100 / nullif(sum(gpus), 0), 1) AS unavailable_percent,
    round(total(cpus_used) * 100 / nullif(sum(cpus), 0), 1) AS cpu_percent,
    round(total(running_jobs) / sum(samples), 1) AS running_jobs,
    round(total(waiting_jobs) / sum(samples), 1) AS waiting_jobs,
    round(total(waiting_gpus) / sum(samples), 1) AS waiting_gpus
FROM mirror.cluster_load WHERE begins_at >= argument('from') AND begins_at < argument('to')
GROUP BY 1;

-- What each member of argument('group') has in the queue. A suspended job keeps its GPUs.
CREATE TEMP VIEW member_queue AS
SELECT username AS name, sum(iif(state = 'PENDING', 0, gpus)) AS gpus_in_use, sum(state <> 'PENDING') AS running_jobs,
    sum(iif(state = 'PENDING', task_count, 0)) AS waiting_jobs, sum(iif(state = 'PENDING', task_count * gpus, 0)) AS waiting_gpus
FROM mirror.job INDEXED BY job_live_by_account
WHERE NOT is_over AND NOT is_lost AND account = argument('group') AND argument('group') <> ''
GROUP BY username;

-- The runs that held measured GPUs between argument('from') and argument('to'), with the hours that fall in that period.
CREATE TEMP VIEW wasteful_run AS
SELECT label AS id, name, username AS user, account AS "group", gpus, NOT is_over AS is_running, round(percent, 1) AS gpu_percent,
    gpus * seconds / 3600.0 AS held, gpus * seconds / 3600.0 * (100 - percent) / 100 AS wasted
FROM (
    SELECT label, name, username, account, gpus, is_over, coalesce(gpu_percent, gpu_peak_percent) AS percent,
        min(iif(is_over, ended_at, coalesce(paused_at, now())) - suspended_seconds, argument('to')) - max(started_at, argument('from')) AS seconds
    FROM (
        SELECT * FROM holding_job
        UNION ALL SELECT * FROM mirror.job INDEXED BY job_ended
        WHERE argument('is_cluster') AND is_over AND started_at IS NOT NULL
            AND ended_at BETWEEN argument('from') AND argument('to') + (SELECT longest_run_seconds FROM mirror.usage_state)
        UNION ALL SELECT * FROM mirror.job INDEXED BY job_ended_by_account
        WHERE NOT argument('is_cluster') AND account IN chosen_scope AND is_over AND started_at IS NOT NULL
            AND ended_at BETWEEN argument('from') AND argument('to') + (SELECT longest_run_seconds FROM mirror.usage_state)
    )
    WHERE gpus AND (argument('is_cluster') OR +account IN chosen_scope)
)
WHERE seconds > 0 AND percent < 100;

-- The running jobs of which every GPU has a fresh reading and is idle, and since when the last of them is. There are none
-- while Prometheus fails. Cancelling one part of a heterogeneous job would break the rest, so those are left out.
CREATE TEMP VIEW wholly_idle_job AS
SELECT job.job_id, started_at, label, name, username, account, partition, qos, gpus, max(idle_since) AS idle_since,
    min(read_at) AS read_at
FROM mirror.gpu_reading CROSS JOIN mirror.job ON job.id = job_row
WHERE state = 'RUNNING' AND NOT is_lost AND part < 0 AND read_at >= unixepoch() - argument('stale_seconds')
    AND (SELECT gpus_error IS NULL FROM mirror.usage_state)
GROUP BY job.id HAVING count(idle_since) = count(*) AND count(*) >= gpus;

-- The next runs of argument('group') in a period, after the one that has argument('ended') and argument('row_id'), with
-- their hours in that period as job_day counts them.
CREATE TEMP VIEW charged_run AS
SELECT label AS id, name, username AS user, account AS "group", partition, state, started_at, ended_at, gpus, cpus, ended, row_id,
    round(gpus * seconds / 3600.0, 6) AS gpu_hours, round(cpus * seconds / 3600.0, 6) AS cpu_hours
FROM (
    SELECT *, max(min(iif(is_over, ended_at, coalesce(paused_at, unixepoch())) - suspended_seconds, argument('to'))
        - max(started_at, argument('from')), 0) AS seconds
    FROM (
        SELECT *, id AS row_id, ended_at AS ended FROM mirror.job INDEXED BY job_ended_by_account
        WHERE account = argument('group') AND is_over AND started_at IS NOT NULL
            AND ended_at BETWEEN argument('ended') AND argument('to') + (SELECT longest_run_seconds FROM mirror.usage_state)
        UNION ALL SELECT *, id, 1 << 62 FROM holding_job WHERE account = argument('group')
    )
    WHERE account <> '' AND started_at < argument('to') AND (ended, row_id) > (argument('ended'), argument('row_id'))
    ORDER BY ended, row_id LIMIT argument('exported_at_once')
)
ORDER BY ended, row_id;
