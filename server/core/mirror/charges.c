#include "server/core/mirror/charges.h"

#include "server/core/mirror/store.h"
#include "slurm/priority.h"

static bool note_weights(struct ctx *c, json_t *partition, void *weights)
{
    j_set((json_t *)weights, or_empty(j_text(partition, "name")), slurm_billing_weights(partition));
    return true;
}

static bool note_factor(struct ctx *c, json_t *qos, void *factors)
{
    j_set((json_t *)factors, or_empty(j_text(qos, "name")), slurm_usage_factor(qos));
    return true;
}

bool charges_refresh(struct ctx *c)
{
    json_t *weights = j_object(c), *factors = j_object(c);

    return mirror_read(c,
                       &(struct slurm_read){OBJECT(c, {"what", J("partitions")}), "partitions", note_weights, weights})
        && db_run(c, "REPLACE INTO billing_weight SELECT key, value FROM json_each(?)", IN(j_dump(c, weights)))
        && mirror_read(c, &(struct slurm_read){OBJECT(c, {"what", J("qos")}), "qos", note_factor, factors})
        && db_run(c, "REPLACE INTO usage_factor SELECT key, value FROM json_each(?)", IN(j_dump(c, factors)));
}

/* Gives weights, factor and gpu_types. */
static bool find_tariff(struct ctx *c, const char *partition, const char *qos, const char *gpu_type, json_t **tariff)
{
    return db_row(c,
                  "SELECT weights, coalesce((SELECT factor FROM usage_factor WHERE qos = :qos), 1.0) AS factor,"
                  " (SELECT json_group_array(json_object('type', type, 'total', total))"
                  " FROM (SELECT gpu.value ->> 'type' AS type, sum(gpu.value ->> 'total') AS total"
                  " FROM node, json_each(node_json, '$.gpus') AS gpu WHERE :gpu_type IN ('', gpu.value ->> 'type')"
                  " AND :partition IN (SELECT value FROM json_each(node_json, '$.partitions'))"
                  " GROUP BY 1)) AS gpu_types_json FROM billing_weight WHERE partition = :partition",
                  IN(qos, gpu_type, partition), tariff);
}

static double factor_of(const json_t *tariff)
{
    return json_number_value(j_get(tariff, "factor"));
}

static double rate_at(struct ctx *c, const json_t *settings, const json_t *tariff, struct tres job)
{
    return factor_of(tariff)
         * slurm_billing_rate(c, j_text(tariff, "weights"), j_text(settings, "billing"), job,
                              j_get(tariff, "gpu_types"));
}

bool charges_rate(struct ctx *c, const json_t *settings, const char *partition, const char *qos, const char *gpu_type,
                  struct tres job, double *rate)
{
    json_t *tariff;

    if (!find_tariff(c, partition, qos, gpu_type, &tariff))
        return false;
    *rate = rate_at(c, settings, tariff, job);
    return true;
}

static bool add_rate(struct ctx *c, const json_t *settings, const json_t *tariff, const json_t *jobs)
{
    struct tres job = {j_int(jobs, "cpus"), j_int(jobs, "node_count"), j_int(jobs, "memory_bytes"),
                       j_int(jobs, "gpus")};
    double count = (double)j_int(jobs, "count");

    return db_run(c,
                  "WITH RECURSIVE above(name) AS (SELECT :account UNION SELECT parent FROM share"
                  " JOIN above ON account = name WHERE username = '') UPDATE share"
                  " SET billing_rate = billing_rate + :billing, gpu_rate = gpu_rate + :gpus,"
                  " cpu_rate = cpu_rate + :cpus WHERE username = '' AND account IN above",
                  IN(j_text(jobs, "account"), NAMED(billing, count * rate_at(c, settings, tariff, job)),
                     NAMED(gpus, count * factor_of(tariff) * (double)job.gpus),
                     NAMED(cpus, count * factor_of(tariff) * (double)job.cpus)));
}

static bool add_rates_in(struct ctx *c, const json_t *settings, const char *partition, const char *qos)
{
    json_t *tariff, *kinds, *jobs;
    size_t i;

    if (!find_tariff(c, partition, qos, "", &tariff))
        return recover_from(c, E_NOT_FOUND);
    if (!db_rows(c,
                 "SELECT account, cpus, node_count, memory_bytes, gpus, count(*) AS count"
                 " FROM job INDEXED BY job_running WHERE state = 'RUNNING' AND NOT is_lost AND NOT is_replaced"
                 " AND partition = :partition AND qos = :qos GROUP BY 1, 2, 3, 4, 5",
                 IN(partition, qos), &kinds))
        return false;
    json_array_foreach (kinds, i, jobs)
        if (!add_rate(c, settings, tariff, jobs))
            return false;
    return true;
}

bool charges_add_rates(struct ctx *c, const json_t *settings)
{
    json_t *places, *place;
    size_t i;

    if (!db_rows(c, "SELECT DISTINCT partition, qos FROM job INDEXED BY job_running WHERE state = 'RUNNING'", IN(),
                 &places))
        return false;
    json_array_foreach (places, i, place)
        if (!add_rates_in(c, settings, j_text(place, "partition"), j_text(place, "qos")))
            return false;
    return true;
}
