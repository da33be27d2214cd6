#include "server/core/mirror/samples.h"

#include "base/hostlist.h"
#include "db/db.h"
#include "server/core/mirror/settings.h"
#include "slurm/tres.h"

#include <math.h>

enum { IDLE_BELOW_PERCENT = 2 };

/* Slurm numbers MIG instances, and the exporter the GPUs that hold them, so one's index is not the other's. */
static bool has_instances(struct ctx *c, const json_t *readings, const char *node)
{
    return json_object_get(j_get(readings, "instances"), text_format(c, "%.*s/", (int)strcspn(node, "."), node));
}

/* Those that the exporter marks with the job's id, or else those that Slurm says it holds. */
static json_t *devices_of(struct ctx *c, const json_t *job, const json_t *percents, const json_t *memories)
{
    json_t *devices = j_array(c), *nodes = hostlist_expand(c, j_text(job, "nodes")), *index;
    json_t *marked = json_object_get(j_get(percents, "jobs"), j_text(job, "job_id"));
    char **details = text_split(c, j_text(job, "gpu_detail"), ';');
    size_t i;

    if (marked)
        return marked;
    for (size_t node = 0; details[node] && node < json_array_size(nodes); node++) {
        const char *name = json_string_value(json_array_get(nodes, node));
        if (has_instances(c, percents, name) || has_instances(c, memories, name))
            continue;
        json_t *indexes = tres_gpu_indexes(c, details[node]);

        json_array_foreach (indexes, i, index)
            j_push(devices,
                   text_format(c, "%.*s/%" PRId64, (int)strcspn(name, "."), name, (int64_t)json_integer_value(index)));
    }
    return devices;
}

/* A point takes in the readings of a thirtieth of the time that the job has run, so that a week has about 200. */
static bool add_to_curve(struct ctx *c, const json_t *job, double mean, int64_t memory_bytes, int64_t at)
{
    return db_run(c,
                  "INSERT INTO gpu_point SELECT :id, coalesce(max(begins_at), :at), :mean, 1, nullif(:memory_bytes, -1)"
                  " FROM gpu_point WHERE job_row = :id AND begins_at > :at - (:at - :started) / 30"
                  " ON CONFLICT DO UPDATE SET percent_sum = percent_sum + :mean, readings = readings + 1,"
                  " memory_bytes = nullif(max(coalesce(memory_bytes, -1), :memory_bytes), -1)",
                  IN(j_int(job, "id"), at, mean, memory_bytes, j_int(job, "started")));
}

static bool record_job(struct ctx *c, const json_t *job, const json_t *percents, const json_t *memories, int64_t now)
{
    json_t *devices = devices_of(c, job, percents, memories), *device;
    double sum = 0, count = 0, memory_bytes = -1;
    size_t i;

    json_array_foreach (devices, i, device) {
        const json_t *percent = json_object_get(j_get(percents, "devices"), json_string_value(device));
        const json_t *memory = json_object_get(j_get(memories, "devices"), json_string_value(device));

        if (!percent)
            continue;
        sum += json_number_value(percent);
        count++;
        memory_bytes = memory ? fmax(memory_bytes, json_number_value(memory)) : memory_bytes;
        if (!db_run(c,
                    "INSERT INTO gpu_reading VALUES (:id, :device, :percent,"
                    " iif(:percent < :idle_below_percent, :at, NULL), :at) ON CONFLICT DO UPDATE"
                    " SET percent = excluded.percent, read_at = :at, idle_since = iif(excluded.idle_since IS NULL"
                    " OR read_at < :at - :stale_seconds, excluded.idle_since, coalesce(idle_since, :at))",
                    IN(j_int(job, "id"), NAMED(device, json_string_value(device)), json_number_value(percent),
                       IDLE_BELOW_PERCENT, NAMED(at, now), NAMED(stale_seconds, gpu_readings_stale_seconds()))))
            return false;
    }
    if (count == 0)
        return true;
    return add_to_curve(c, job, sum / count, (int64_t)memory_bytes, now)
        && db_run(c,
                  "UPDATE job SET gpu_percent = (coalesce(gpu_percent, 0) * gpu_readings + :mean) / (gpu_readings"
                  " + 1), gpu_readings = gpu_readings + 1,"
                  " gpu_memory_bytes = nullif(max(coalesce(gpu_memory_bytes, -1), :memory_bytes), -1)"
                  " WHERE id = :id",
                  IN(NAMED(mean, sum / count), (int64_t)memory_bytes, j_int(job, "id")));
}

/* At first, the exporter's figure is still that of the GPU's last job. */
static bool record_all(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now)
{
    json_t *jobs, *job;
    size_t i;

    if (!db_rows(
            c,
            "SELECT id, CAST(job_id AS TEXT) AS job_id, nodes, gpu_detail, started_at AS started FROM job INDEXED BY job_running"
            " WHERE state = 'RUNNING' AND NOT is_lost AND gpus AND started_at <= ?",
            IN(now - mirror_config.prometheus.interval_seconds), &jobs))
        return false;
    json_array_foreach (jobs, i, job) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, record_job(&step, job, percents, memories, now)))
            return false;
    }
    return db_run(c, "DELETE FROM gpu_reading WHERE read_at <> ?", IN(now));
}

bool gpu_readings_record(struct ctx *c, const json_t *percents, const json_t *memories, int64_t now)
{
    return tx_begin(c) && tx_end(c, record_all(c, percents, memories, now));
}
