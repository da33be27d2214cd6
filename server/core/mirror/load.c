#include "server/core/mirror/samples.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/mirror/history.h"
#include "server/core/mirror/settings.h"

#include <time.h>

bool load_sample(struct ctx *c)
{
    return db_run(c,
                  "INSERT INTO cluster_load SELECT :now / 3600 * 3600, 1, gpu.*, cpu.*, (SELECT count(*)"
                  " FROM job INDEXED BY job_running WHERE state = 'RUNNING' AND NOT is_lost), queue.*"
                  " FROM (SELECT total(value ->> 'total'), total(value ->> 'used'),"
                  " total(max((value ->> 'total') - (value ->> 'used'), 0)  * NOT (node_json ->> 'is_available'))"
                  " FROM node, json_each(node_json, '$.gpus')) AS gpu, (SELECT total(node_json ->> 'cpus'),"
                  " total(node_json ->> 'cpus_used') FROM node) AS cpu, (SELECT total(task_count),"
                  " total(task_count * gpus) FROM job INDEXED BY job_waiting WHERE state = 'PENDING'"
                  " AND NOT is_lost) AS queue WHERE (SELECT error IS NULL FROM contact) AND EXISTS (SELECT 1"
                  " FROM node) ON CONFLICT DO UPDATE SET samples = samples + 1, gpus = gpus + excluded.gpus,"
                  " gpus_used = gpus_used + excluded.gpus_used,"
                  " gpus_unavailable = gpus_unavailable + excluded.gpus_unavailable, cpus = cpus + excluded.cpus,"
                  " cpus_used = cpus_used + excluded.cpus_used,"
                  " running_jobs = running_jobs + excluded.running_jobs,"
                  " waiting_jobs = waiting_jobs + excluded.waiting_jobs,"
                  " waiting_gpus = waiting_gpus + excluded.waiting_gpus",
                  IN());
}

static bool roll_up(struct ctx *c, int64_t hourly_from, int64_t first_day)
{
    return db_run(c,
                  "REPLACE INTO cluster_load SELECT begins_at / 86400 * 86400, sum(samples), sum(gpus),"
                  " sum(gpus_used), sum(gpus_unavailable), sum(cpus), sum(cpus_used), sum(running_jobs),"
                  " sum(waiting_jobs), sum(waiting_gpus) FROM cluster_load WHERE begins_at < ?"
                  " GROUP BY 1 HAVING max(begins_at % 86400)",
                  IN(hourly_from))
        && db_run(c,
                  "DELETE FROM cluster_load WHERE begins_at < :hourly_from AND (begins_at % 86400"
                  " OR begins_at < :first_day * 86400)",
                  IN(hourly_from, first_day))
        && db_run(c,
                  "DELETE FROM usage_day WHERE day < :first_day AND scope IN (SELECT part FROM usage_day"
                  " WHERE scope = '*' AND day < :first_day UNION SELECT '*')",
                  IN(first_day))
        && db_run(c,
                  "DELETE FROM efficiency_day WHERE day < :first_day AND scope IN (SELECT part FROM efficiency_day"
                  " WHERE scope = '*' AND day < :first_day UNION SELECT '*')",
                  IN(first_day))
        && db_run(c, "DELETE FROM job_pruned WHERE pruned_at < unixepoch() - 7 * 86400", IN());
}

bool load_roll_up(struct ctx *c)
{
    int64_t now = time(NULL); /* the sums are by Slurm's clock */

    return tx_begin(c)
        && tx_end(c, roll_up(c, (now / DAY - HOURLY_DAYS) * DAY, (now - mirror_config.sums_kept_seconds) / DAY));
}
